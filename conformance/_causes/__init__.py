"""From many failures to a few causes. docs/reports.md has the method."""
