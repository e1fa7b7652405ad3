"""Constraints are checked, stored, worded and read back."""

import orjson
import pytest

from synth.gates.verifiers.base import Case
from synth.gates.verifiers.constraints import Constraint as C
from synth.gates.verifiers.following import IFEVAL, Following, in_columns
from synth.gates.verifiers.kinds import KINDS
from synth.gates.verifiers.wording import constraints_in

EXAMPLES = [
    (C("words", most=4), "It's a well-known 3.5", "one two three four five"),
    (C("words", 5, 6), "今天天气好。", "你好，再见。"),
    (C("sentences", 2, 2), "Dr. Li paid 3.50 in the U.S. today. Why?", "One. Two. Three."),
    (C("sentences", 2, 2), "下雨了。快回家！", "下雨了，快回家！"),
    (C("paragraphs", 2, 2), "One\nline\n\nTwo", "One\nTwo"),
    (C("divided_paragraphs", 2, 2), "One\n***\nTwo", "One\n\nTwo"),
    (C("bullets", 2, 2), "**Bold**\n* a\n- b\n---\n* * *", "* a\n* b\n* c"),
    (C("highlights", 2), "*a* and **b**", "* a\n* b *c*"),
    (C("placeholders", 2), "[name] at [place]", "[name] at [a link](x)"),
    (C("sections", 2, terms=("Section",)), "Section 1\nA\nSection 2\nB", "Section 1\nSee Section 1"),
    (C("capital_words", most=1), "NASA is big", "NASA IS big"),
    (C("keyword_count", 2, terms=("war",)), "War and wars", "War is a reward"),
    (C("letter_count", most=1, terms=("t",)), "Ten", "Tent"),
    (C("paragraph_start", 2, terms=("then",)), 'First.\n\n"Then, go."', "First.\n\nThence go."),
    (C("keywords", terms=("cat", "苹果")), "Cats吃苹果", "A cat"),
    (C("forbidden_words", terms=("rock", "因此")), "A rocket", "他因此走了"),
    (C("starts_with", terms=("Dear all",)), "**Dear all**, hi", "Hi, dear all"),
    (C("ends_with", terms=("Any questions?",)), '"Done. Any questions?"', "Any questions? Bye."),
    (C("one_of", terms=("yes", "no")), "Yes, I know.", "Yes and no."),
    (C("postscript", terms=("P.S.",)), "Bye.\n\np.s. Hi", "Bye.\n\nP.P.S. Hi"),
    (C("language", terms=("de",)), "Das ist ein sehr schönes Haus.", "This is a very nice house."),
    (C("language", terms=("zh",)), "这是一座很漂亮的房子。", "This is a very nice house."),
    (C("uppercase"), "HI 2 YOU", "HI you"),
    (C("lowercase"), "hi 2 you", "Hi you"),
    (C("no_commas"), "好。Fine.", "好，行"),
    (C("title"), "<<Rain>>\nIt falls.", "<< >>"),
    (C("quoted"), "“好”", '"Hi" there'),
    (C("json"), '```json\n{"a": 1}\n```', 'Here: {"a": 1}'),
    (C("two_responses"), "A\n******\nB", "A\n******\nA"),
]


@pytest.mark.parametrize(("constraint", "good", "bad"), EXAMPLES)
def test_a_constraint_tells_good_from_bad_and_survives_a_row(constraint, good, bad):
    assert constraint.check(good) is None and "Not followed" in constraint.check(bad)
    assert C.from_row(orjson.loads(orjson.dumps(constraint.to_row()))) == constraint
    for language in ("en", "zh"):
        assert constraints_in(constraint.instruction(language)) in ([], [constraint])


def test_every_kind_has_an_example():
    assert {constraint.kind for constraint, _, _ in EXAMPLES} == KINDS.keys()


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Describe rain. Your answer must be under 50 words.", [C("words", most=49)]),
        ("Describe rain. Do not use any commas.", [C("no_commas")]),
        ("Give exactly three bullet points on rain.", [C("bullets", 3, 3)]),
        ('Describe rain. Do not use the words "wet" or "sky".', [C("forbidden_words", terms=("wet", "sky"))]),
        ("介绍一下长城，不超过一百五十字。", [C("words", most=150)]),
        ("介绍一下长城。字数控制在200字以内。", [C("words", most=200)]),
        ("介绍一下长城，不要使用逗号。", [C("no_commas")]),
        ("写一首诗，必须包含关键词“月亮”和“故乡”。", [C("keywords", terms=("月亮", "故乡"))]),
        ("Write a story, and a title of at most 5 words.", []),
        ("List five tips. Use at most 10 words for each.", []),
        ('Is "Do not use any commas." a polite request?', []),
        ("Translate into French: Be brief. Do not use any commas.", []),
        ("If it is short, answer in lowercase.", []),
        ("Do not answer in all capital letters.", []),
        ("Include 5 words or phrases in all capital letters.", []),
        ("写一篇文章并起个标题，不超过十个字。", []),
        ("写三段话，每段不超过50字。", []),
    ],
)
def test_only_plain_demands_on_the_whole_reply_are_read(prompt, expected):
    assert constraints_in(prompt) == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"instruction_id_list": ["new:kind"], "kwargs": [{}]},
        {"instruction_id_list": ["length_constraints:number_words"], "kwargs": [{"num_words": "x"}]},
        {"instruction_id_list": ["punctuation:no_comma"]},
        {"constraints": [{"kind": "words"}]},
        {"constraints": [{"kind": "language", "terms": "xx"}]},
    ],
)
def test_a_constraint_that_cannot_be_read_is_no_pass(columns):
    assert Following().find(Case("Hi", "", "Hello.", columns)).status == "undecided"


def test_every_instruction_of_ifeval_is_read(shared_data):
    rows = list(map(orjson.loads, (shared_data / "benchmarks/ifeval_en.jsonl").read_bytes().splitlines()))
    assert {name.rpartition(":")[2] for row in rows for name in row["instruction_id_list"]} == IFEVAL.keys()
    assert all(len(in_columns(Case("", "", None, row))) >= len(row["kwargs"]) for row in rows)
