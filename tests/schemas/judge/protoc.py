"""Message classes for the files in the `protobuf` folder, compiled when first needed."""

import functools
import tempfile
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_tools import protoc

from .install import FOLDER

# The standard imports come from the installed packages, so that no copy of them is kept here.
_STANDARD = {
    "confluent_kafka.schema_registry.confluent.type": "decimal",
    "google.protobuf": "any duration empty field_mask struct timestamp wrappers",
    "google.type": "date decimal money timeofday",
}


def message_class(file: str, name: str) -> type[Message]:
    return GetMessageClass(_pool(file).FindMessageTypeByName(name))


@functools.cache
def _pool(file: str) -> DescriptorPool:
    """Each file has a pool of its own, since two versions of a schema share their names."""
    standard = FileDescriptorSet()
    for package, names in _STANDARD.items():
        for name in names.split():
            import_module(f"{package}.{name}_pb2").DESCRIPTOR.CopyToProto(standard.file.add())
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder) / "given", Path(folder) / "made"
        given.write_bytes(standard.SerializeToString())
        flags = [f"--descriptor_set_in={given}", f"--descriptor_set_out={made}"]
        if protoc.main(["protoc", f"-I{FOLDER / 'protobuf'}", *flags, "--include_imports", file]):
            raise ValueError(f"{file} does not compile")
        compiled = FileDescriptorSet.FromString(made.read_bytes())
    pool = DescriptorPool()
    for each in compiled.file:
        pool.Add(each)
    return pool
