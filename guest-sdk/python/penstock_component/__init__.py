"""Joins the SDK to the bindings that componentize-py generates. It runs only in WebAssembly."""
