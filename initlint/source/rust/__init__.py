"""The Rust front end, for candle: a small evaluator over tree-sitter trees."""
