"""The Models page's tabs. Each module has `ORDER`, `TITLE`, `layout(study)` and its own callbacks."""
