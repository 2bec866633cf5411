"""A live torch module becomes weights and a signal trace."""
