"""A live PyTorch module becomes descriptions: its weights, and a trace of its signal."""
