"""Storing networks, and running them on a CPU, a GPU or in ONNX Runtime."""
