"""The tables that are no results: each reader gets the same checks."""

import pytest

from guiderail.errors import GuiderailError
from guiderail.io.user_table import read_user_table
from guiderail.studies.say_select.guidance.prior_file import read_prior


def test_a_prior_has_no_choice_that_would_be_dropped(tmp_path):
    header = "said,quit," + ",".join(f"pick_{ball}" for ball in range(6))
    (tmp_path / "a.csv").write_text(header + "".join(f"\n{n}" + ",1" * 7 for n in range(1, 6)))
    with pytest.raises(GuiderailError, match="'pick_0' is no choice"):
        read_prior(tmp_path / "a.csv")


def test_two_stray_quotes_do_not_merge_the_scalars_of_a_run(tmp_path):
    (tmp_path / "a.csv").write_text('step,tag,value\n1,"Reward,5\n2,Reward",6\n3,Reward,7\n')
    with pytest.raises(GuiderailError, match="line 2: a quote opens here and closes on line 3"):
        read_user_table(tmp_path / "a.csv", ("tag", "value"))
