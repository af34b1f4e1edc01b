"""Cases prepared before their turn, or in an earlier run. Certification and `verify` cannot import this."""
