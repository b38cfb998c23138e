"""What the suites of tests share: fixtures, clients, oracles and generators of files."""
