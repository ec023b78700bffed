"""Private plumbing that any module may import. It imports no other part of flatlib."""
