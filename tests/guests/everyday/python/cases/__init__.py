"""Everyday code. Its results must not depend on which Python from 3.11 on runs it."""
