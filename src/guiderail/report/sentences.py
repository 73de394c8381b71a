"""Each outcome in words: as a label, and as a sentence."""

from guiderail.stats.terms import Role

# Where two outcomes are as common, the earlier one stands for the arm.
ANSWERS = {
    "not_shown": "Not shown",
    "uninformative": "Uninformative",
    "no_gain": "No gain",
    "worse": "Did worse",
    "matched": "Matched",
    "could_be_luck": "Could be luck",
    "helped": "Helped",
}
SENTENCES = {
    "helped": "{model} helped",
    "could_be_luck": "the answers of {model} helped, but {luck}",
    "matched": "{model} beat unguided, but is not shown to beat {control}",
    "worse": "{model} did worse than unguided",
    "no_gain": "{model} gave no gain above the margin",
    "uninformative": "even scripted advice is not shown to help, so this says nothing of {model}",
    "not_shown": "there is too little evidence to tell whether {model} helped",
}
TWINS = {
    "blind": "its own average answer (the blind arm)",
    "scrambled": "its own answers in a random order (the scrambled arm)",
}


def outcome_in_words(
    outcome: str, model: str, luck: float | None = None, control: str = "", role: Role = "other"
) -> str:
    """A clause. `control` is the label of the one that matched the model, and `role` its role."""
    how_often = "luck is not ruled out"
    if luck:
        how_often = f"about 1 random order in {max(2, round(1 / luck)):,} does as well"
    matched = TWINS.get(role, f"the control '{control}'")
    return SENTENCES[outcome].format(model=model, luck=how_often, control=matched)
