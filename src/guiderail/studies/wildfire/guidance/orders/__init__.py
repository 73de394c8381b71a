"""The mediator, which turns an order in words into tasks."""
