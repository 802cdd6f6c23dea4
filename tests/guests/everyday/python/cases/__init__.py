"""Everyday code. Its results must not depend on which Python from 3.10 on runs it."""
