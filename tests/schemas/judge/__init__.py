"""Writes and checks records with Confluent's own serializers."""
