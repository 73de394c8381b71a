from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Question


def test_a_prompt_is_the_same_however_it_was_saved(tmp_path):
    path = tmp_path / "p.txt"
    for saved in (
        b"Pick {{ n }}.\nAnswer: I pick",
        b"\xef\xbb\xbf\r\nPick {{ n }}. \r\n\r\nANSWER:I pick \r\n\r\n",
    ):
        path.write_bytes(saved)
        assert read_prompt(path, ("1", "2"), n=1) == Question("Pick 1.", ("1", "2"), "I pick")


def test_values_stay_text(tmp_path):
    path = tmp_path / "p.txt"
    path.write_text("Order: {{ order }}")
    order = "{{ 7 * 7 }}\nAnswer: yes"
    assert read_prompt(path, order=order) == Question(f"Order: {order}")
