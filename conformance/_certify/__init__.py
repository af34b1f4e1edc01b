"""Evidence that a third party can judge again without the device. See docs/certification.md."""

CASE_SET = 1
"""Stands for the cases, their data and their limits.

A release that changes any of them takes the next number, and keeps the earlier sets for `verify`.
"""


class NotAuthentic(Exception):
    """The evidence is damaged, or does not support its report."""
