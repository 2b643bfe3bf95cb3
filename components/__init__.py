"""Cards, tables and figures: result in, component out."""
