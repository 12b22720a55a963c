"""The neural networks. No other package imports onnxruntime."""
