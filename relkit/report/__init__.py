"""A report as text, JSON, Markdown or SARIF."""
