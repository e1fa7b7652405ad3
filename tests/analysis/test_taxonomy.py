import random

import pytest

from synth.analysis.targets import split, targets
from synth.analysis.taxonomy import load_taxonomy
from synth.errors import InputError


def tree(*slices, **top):
    return load_taxonomy({"slices": list(slices), **top})


def test_the_shipped_taxonomy_has_two_levels_in_both_languages():
    taxonomy = load_taxonomy("general")
    assert len(taxonomy.root.slices) == 16
    for leaf in taxonomy.leaves:
        assert len(taxonomy.line(leaf)) == 2
        assert leaf.about("en").isascii() and not leaf.about("zh").isascii()
        assert taxonomy.find(leaf.title("zh")) is taxonomy.find(leaf.title("en")) is leaf


def test_a_label_finds_its_leaf_by_path_or_unique_name():
    taxonomy = tree(
        {"name": "code", "slices": [{"name": "web", "slices": ["unit_tests", "basics"]}]},
        {"name": {"en": "maths", "zh": "数学"}, "slices": ["basics"]},
    )
    for label in ("code/web/unit_tests", "Unit Tests", " WEB / unit-tests"):
        assert taxonomy.find(label).path == "code/web/unit_tests"
    assert taxonomy.find("数学/basics").path == "maths/basics"
    assert [taxonomy.find(label) for label in ("basics", "code", "", None)] == [None] * 4


def test_mixes_are_inherited_and_become_shares():
    taxonomy = tree("a", {"name": "b", "languages": {"zh": "100%"}}, languages={"en": 3, "zh": 1})
    assert [leaf.languages for leaf in taxonomy.leaves] == [{"en": 0.75, "zh": 0.25}, {"zh": 1}]
    assert split(10, {"easy": 1, "medium": 1, "hard": 1}) == {"easy": 3, "medium": 4, "hard": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected keys"),
        ("slices: []", "a list of slices"),
        ("slices: [{name: a, slices: [{name: b, traget: 5}]}]", 'slice "b" of "a".*Did you mean "target"'),
        ("slices: [{description: x}]", 'slice 1: "name" is missing'),
        ("slices: [{name: a, target: 5, share: 0.1}]", "both a target and a share"),
        ("slices: [{name: a, share: 5}]", "such as 0.05"),
        ("slices: [{name: a, target: yes}]", "whole number"),
        ("slices: [{name: a, share: 0.7}, {name: b, share: 0.7}]", "add up to 1.4"),
        ("slices: [{name: a, share: 1}, {name: b, target: 7}]", "no room"),
        ("slices: [{name: a, target: 5, slices: [{name: b, target: 7}]}]", "more than its own 5"),
        ("slices: [Code, code]", "2 slices are called"),
        ("slices: &loop [{name: a, slices: *loop}]", "levels"),
    ],
)
def test_a_faulty_taxonomy_is_refused_with_its_place_and_cause(tmp_path, text, message):
    (path := tmp_path / "t.yaml").write_text(text)
    with pytest.raises(InputError, match=f"t.yaml.*{message}"):
        load_taxonomy(path)


def test_a_share_is_of_the_final_set():
    taxonomy = tree({"name": "a", "target": 500}, {"name": "b", "share": "5%"}, "c")
    assert targets(taxonomy, {"c": 400, "other": 50}) == {"a": 500, "b": 50}
    assert targets(taxonomy, {"c": 400}, total=2000) == {"a": 500, "b": 100, "c": 1400}


def test_shares_that_make_the_whole_follow_the_fullest_slice():
    thirds = tree(*({"name": name, "share": 0.33} for name in "abc"))
    assert targets(thirds, {"a": 100, "b": 10, "other": 70}) == {"a": 100, "b": 100, "c": 100}
    assert sum(targets(thirds, {}, total=100).values()) == 100


def test_a_parents_target_raises_its_thinnest_leaves():
    taxonomy = tree({"name": "p", "target": 100, "slices": ["a", "b", "c", {"name": "d", "target": 10}]})
    assert targets(taxonomy, {"p/a": 60, "p/b": 5}) == {"p/a": 15, "p/b": 15, "p/c": 15, "p/d": 10}


def test_filled_slices_reach_their_shares():
    rng = random.Random(0)
    for _ in range(200):
        shares = {name: rng.uniform(0.01, 0.3) for name in "abc"}
        taxonomy = tree(*({"name": n, "share": s} for n, s in shares.items()), {"name": "d", "target": 40})
        counts = {name: rng.randrange(300) for name in ("a", "b", "c", "d", "other")}
        wanted = targets(taxonomy, counts)
        final = {name: max(count, wanted.get(name, 0)) for name, count in counts.items()}
        for name, share in shares.items():
            assert wanted[name] == pytest.approx(share * sum(final.values()), abs=1.5)


def test_a_total_is_not_spread_over_slices_that_a_fill_cannot_make():
    taxonomy = tree("text", {"name": "media", "fillable": False, "slices": ["images", "sound"]})
    assert targets(taxonomy, {"media/sound": 20}, total=400) == {"text": 380}
    assert len(targets(load_taxonomy("general"), {}, total=400)) == 41
