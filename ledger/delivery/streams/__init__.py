"""Subscribers outside ModLedger that are a NATS subject or a Kafka topic."""
