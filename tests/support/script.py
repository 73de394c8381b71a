"""Stands in for a model behind the real client, with no server and no weights."""

from guiderail.llm.config import ModelConfig
from guiderail.llm.record import Reply


class Script:
    """Gives these texts in turn, or what one function says to each request."""

    model = ModelConfig(name="test/any")

    def __init__(self, *texts, say=None):
        rest = iter(texts)
        self.say, self.asked = say or (lambda _: next(rest)), []

    def as_answered(self, requests):
        return requests

    def answer(self, requests):
        self.asked += requests
        said = {"method": "text", "answered_by": "script", "input_tokens": 1}
        return [Reply(text=self.say(request), **said) for request in requests]

    def review(self, records):
        """Any share of them may be unusable."""
