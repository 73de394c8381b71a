"""Which part of a reply is read."""

import json
import math

import pytest
from pydantic import BaseModel

from guiderail.llm import replies, wording
from guiderail.llm.question import Question
from guiderail.llm.record import Reply, Request
from support.providers import Raw, Say

WHERE = Question("Where?", ("left", "right", "wait"))
REQUEST = Request(version=1, model={}, text=WHERE.text, choices=WHERE.choices)


class Order(BaseModel):
    plane: int


def said(text):
    return Reply(method="text", answered_by="any", input_tokens=1, text=text)


@pytest.mark.parametrize(
    "text",
    [
        "Answer: A, I thought.\n</think>\n\nB",
        "[THINK]left?[/THINK]right",
        r"So we get $\boxed{B}$.",
        r"\boxed{A} is wrong, so \boxed{\text{B}}",
        "Answer: B",
        "A good question. The answer is B.",
        "**Final answer:** (B) right",
        "Answer: A\nNo, that hits the wall.\nFinal answer:\nB",
        "A) left\nB) right\nC) wait\nMy choice is option B, because the flag is there",
        "A wall is on the left.\n\n**B**",
        "B\n\nThe flag is there.",
        "<answer>right</answer>",
        '{"answer": "B"}',
        "```\nA\n```\nOr rather:\n```\nB\n```",
    ],
)
def test_a_choice_is_read_where_the_reply_settles(text):
    assert wording.read_choice(REQUEST, said(text)) == (0, 1, 0)


@pytest.mark.parametrize(
    "text",
    [
        "A good question",
        "Answer: A good question",
        "The answer is not A.",
        "Answer: A or B",
        "Answer: A. On second thoughts B looks better.",
        "A\nNo. Right is safer.",
        "A) left\nB) right\nC) wait",
        "<think>\nAnswer: A",
        "Answer: A</think>",
    ],
)
def test_a_reply_that_settles_on_nothing_is_unusable(text):
    with pytest.raises(wording.UnusableError, match="not just one of A, B, C"):
        wording.read_choice(REQUEST, said(text))


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"plane": 1}\n```\nNo:\n```json\n{"plane": 2}\n```',
        'Perhaps {"plane": 1}?</think>{"plane": 2}',
        'Of {1, 2}: {"why": "a } here", "old": {"plane": 1}, "plane": 2}. See {above}.',
    ],
)
def test_the_last_object_is_read(text):
    assert wording.read_object(said(text), Order).plane == 2


@pytest.mark.parametrize("last", ['{"plane": "two"}', '{"plane": 2,}', "{plane: 2}", '{"plane": 2'])
def test_a_faulty_correction_does_not_leave_its_draft_standing(last):
    with pytest.raises(wording.UnusableError):
        wording.read_object(said(f'{{"plane": 1}} No: {last}'), Order)


@pytest.mark.parametrize(
    "text",
    [
        "x - y",
        "`x - y`",
        "```\ny - x\n```\nThe sign is wrong:\n```python\nx - y\n```\nThat is all.",
        "```\ny - x\n```\nThe sign is wrong. **Final answer:** `x - y`",
        "```y - x```</think>x - y",
        r"It is \boxed{x - y}",
    ],
)
def test_written_text_is_read_past_its_drafts(text):
    assert replies.final_answer(text) == "x - y"


def test_a_study_never_sees_the_reasoning(client, gpt, server):
    server.script = [Say("Hm.</think>"), Say("Hm.</think>\nYes.")]
    assert client(gpt).write([Question("Well?")]) == ["Yes."]


def with_tokens(tokens, finish="stop", **message):
    """Each token is a text, or the chances of it and its rivals."""
    content = []
    for chances in ({token: 1} if isinstance(token, str) else token for token in tokens):
        top = [{"token": t, "logprob": math.log(p), "bytes": None} for t, p in chances.items()]
        content.append(top[0] | {"top_logprobs": top})
    message = {"role": "assistant", "content": "".join(t["token"] for t in content)} | message
    choice = {"message": message, "finish_reason": finish, "logprobs": {"content": content}}
    return Raw(json.dumps({"choices": [choice]}).encode())


OPENING, LAST = [{"A": 0.99, "C": 0.01}, " good", " question", ".\n"], {"A": 0.6, "B": 0.4}
APART = {"content": "A", "reasoning_content": "A good question."}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (with_tokens([*OPENING, "</think>", LAST]), (0.6, 0.4, 0)),
        (with_tokens([*OPENING, LAST, "<|END_A|>"], **APART), (0.6, 0.4, 0)),
        (with_tokens([*OPENING, "\\boxed{", LAST, "}"]), (0.6, 0.4, 0)),
        (with_tokens([*OPENING, "Answer: ", LAST, "\nYes, ", "A"]), (0.6, 0.4, 0)),
        (with_tokens(OPENING, **APART), (1, 0, 0)),
        (with_tokens(["Answer: ", LAST, "\nBut"], "length"), (0, 0, 1)),
    ],
    ids=["closed", "apart", "boxed", "announced", "only the reasoning's", "cut off"],
)
def test_chances_are_those_of_the_answers_token(client, gpt, server, reply, expected):
    server.script = [reply, with_tokens(["C"])]
    assert client(gpt).choose([WHERE])[0].probabilities == pytest.approx(expected)


def test_a_second_answer_that_is_stored_is_still_found(client, gpt, store):
    """Its key holds the words of the first one's fault."""
    first, text = Request.of(gpt, WHERE, json_schema=Order.model_json_schema()), '{"a": 1} {"b": 2}'
    fault = "Invalid JSON: trailing characters at line 1 column 10"
    store.put(first, said(text))
    store.put(first.model_copy(update={"earlier": (text, fault)}), said('{"plane": 2}'))
    assert client(gpt, offline=True).fill([WHERE], Order) == [Order(plane=2)]
