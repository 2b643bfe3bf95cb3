"""One module a page, and the shell around them. Pages only wire components to the engine."""
