"""Private: a model as C, SQL or ONNX, and as a native function. ``docs/architecture.md`` says how they are derived."""
