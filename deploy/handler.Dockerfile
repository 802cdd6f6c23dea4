# An image whose hosts have nothing to compile. Configure `handler = "/opt/handlers/handler.wasm"`.
# Copy this into your project, and after `penstock build`: docker build --file handler.Dockerfile --tag orders .
FROM penstock
USER root
COPY handler.wasm /opt/handlers/handler.wasm
RUN chmod 644 /opt/handlers/handler.wasm && penstock precompile /opt/handlers/handler.wasm
USER 10001:10001
