"""What a project already says about itself: one module a language, each with `read(root) -> Draft | None`."""
