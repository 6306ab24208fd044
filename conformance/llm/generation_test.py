"""Sampling, stopping, and a request's independence of the others."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import tercet
from conformance.llm.checkpoints import (
    MIXTRAL,
    draw_tokens,
    make_weights,
    save_folder,
    split_into_experts,
)
from tercet.llm._requests import Transcript

PROMPT = draw_tokens(9)
SHARED = draw_tokens(256)
PROMPTS = [draw_tokens(count) for count in (115, 120, 5, 1, 128, 129, 300, 17)]
PROMPTS += [draw_tokens(count) for count in range(20, 28)]
PROMPTS += [SHARED, *(SHARED + draw_tokens(count) for count in (1, 40))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_folder(tmp_path_factory.mktemp("model"), make_weights())


@pytest.fixture
def llm(folder):
    return tercet.llm.load(folder)


def watch(llm):
    """Gives the list that gets the work and the logits of each call."""
    calls, run = [], llm._engine.program.run

    def record(works):
        logits, tokens = run(works)
        calls.append((works, logits.numpy().copy()))
        return logits, tokens

    llm._engine.program.run = record
    return calls


LONG_ROPE = {
    "rope_scaling": {"type": "longrope", "short_factor": [1] * 8, "long_factor": [3] * 8},
    "original_max_position_embeddings": 130,
}


@pytest.mark.parametrize(
    ("quantize", "settings"),
    [(None, {}), ("int4", LONG_ROPE), ("mxfp4", {}), (None, MIXTRAL), ("int4", MIXTRAL)],
    ids=["bf16", "int4 with a long rope", "mxfp4", "experts", "int4 experts"],
)
def test_no_bit_depends_on_the_batch_or_on_running_out_of_pages(tmp_path, quantize, settings):
    weights = split_into_experts(make_weights(), 5) if settings == MIXTRAL else make_weights()
    save_folder(tmp_path, {n: w.astype(ml_dtypes.bfloat16) for n, w in weights.items()}, **settings)
    options = {"max_tokens": 20, "temperature": 0.8, "top_p": 0.9, "seed": 7}

    def observe(batches, **loading):
        calls = watch(llm := tercet.llm.load(tmp_path, quantize=quantize, **loading))
        completions = [each for batch in batches for each in llm.generate(batch, **options)]
        assert llm._engine.pages.count_available() == llm._engine.pages.capacity
        logits = Counter(row.tobytes() for _, rows in calls for row in rows)
        return (completions, logits), [works for works, _ in calls]

    alone = [observe([[prompt]], threads=1)[0] for prompt in PROMPTS]
    expected = [each for (each,), _ in alone], sum((logits for _, logits in alone), Counter())
    together, calls = observe([PROMPTS], threads=3)
    assert together == expected and max(map(len, calls)) > 12
    crowded, calls = observe([PROMPTS], cache_tokens=4 * 128)
    assert crowded == expected
    assert any(len(w.tokens) == 1 and not w.wanted for works in calls for w in works), "no replay"


def test_a_sequence_that_grows_long_is_computed_again(tmp_path):
    llm = tercet.llm.load(save_folder(tmp_path, make_weights(), **LONG_ROPE))
    prompt = draw_tokens(129)
    (completion,) = llm.generate([prompt], max_tokens=6)
    tokens = prompt + completion.tokens
    assert completion.tokens == [llm.logits(tokens[:end])[-1].argmax() for end in range(129, 135)]
    assert abs(llm.logits(tokens[:131])[:130] - llm.logits(tokens[:130])).max() > 0.1


def test_more_requests_share_a_call_without_invariance(folder):
    calls = watch(llm := tercet.llm.load(folder, invariant=False))
    llm.generate([draw_tokens(count) for count in range(1, 31)], max_tokens=40)
    assert max(len(works) for works, _ in calls) == 30


def test_a_shared_prefix_is_computed_once(llm):
    calls = watch(llm)
    for count in 3, 4:
        llm.generate([SHARED + draw_tokens(count)], max_tokens=1)
    # The second page has the same tokens, but follows others.
    llm.generate([SHARED[::-1][:128] + SHARED[128:] + [0]], max_tokens=1)
    assert [len(works[0].tokens) for works, _ in calls] == [128, 128, 3, 4, 128, 128, 1]


def test_threads_share_a_model(llm):
    expected = llm.generate(PROMPTS, max_tokens=12), [llm.logits(p) for p in PROMPTS]
    with ThreadPoolExecutor(6) as pool:
        completions = pool.map(lambda prompt: llm.generate(prompt, max_tokens=12)[0], PROMPTS)
        logits = pool.map(llm.logits, PROMPTS)
        assert list(completions) == expected[0]
        assert all(map(np.array_equal, logits, expected[1]))


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (5, 1), (0, 0.5), (10, 0.6), (500, 0)])
def test_tokens_are_drawn_by_their_probabilities(llm, top_k, top_p):
    logits, draws = llm.logits(PROMPT)[-1].astype(float), 1000
    order = np.argsort(-logits)[: top_k or None]
    odds = np.exp(logits[order] / 1.5)
    kept = 1 + np.searchsorted(np.cumsum(odds)[:-1] / odds.sum(), top_p)
    expected = np.zeros_like(logits)
    expected[order[:kept]] = draws * odds[:kept] / odds[:kept].sum()
    options = {"max_tokens": 1, "temperature": 1.5, "top_k": top_k, "top_p": top_p}
    drawn = [llm.generate(PROMPT, seed=seed, **options)[0].tokens[0] for seed in range(draws)]
    counts = np.bincount(drawn, minlength=len(logits))
    assert (abs(counts - expected) <= 4.5 * expected**0.5).all()


def test_only_a_seed_repeats_a_draw(llm):
    for seed, different in (None, 3), (5, 1):
        completions = llm.generate([PROMPT] * 3, max_tokens=20, temperature=2, seed=seed)
        assert len({tuple(each.tokens) for each in completions}) == different


def test_what_ends_a_completion(folder):
    llm = tercet.llm.load(folder, cache_tokens=100)
    (full,) = llm.generate([PROMPT])
    assert (len(PROMPT + full.tokens), full.finish_reason) == (128, "length")
    (short,) = llm.generate([PROMPT], stop_tokens=[stop := full.tokens[6]])
    assert short.tokens == full.tokens[: full.tokens.index(stop) + 1]
    assert short.finish_reason == "stop"
    assert llm.generate([PROMPT], max_tokens=0)[0].tokens == [] == llm.generate([])


def test_an_interrupt_loses_only_the_cache(llm, monkeypatch):
    expected = llm.generate(PROMPTS[-2:], max_tokens=5)

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(llm._engine.program, "run", interrupt)
        llm.generate(PROMPTS)
    assert llm.generate(PROMPTS[-2:], max_tokens=5) == expected
    assert llm._engine.count_requests() == 0


@pytest.mark.parametrize(
    ("stops", "pieces"),
    [([], ["a", "é", "a", "a", "b", "a"]), (["aab", "b"], ["aé"]), (["ab!"], ["aé", "a", "aba"])],
)
def test_text_is_held_back_until_it_is_whole_and_starts_no_stop(stops, pieces):
    text = SimpleNamespace(decode=lambda tokens: bytes(tokens).decode(errors="replace"))
    transcript, tokens = Transcript(text, stops, [ord(">")], 1), "aéaaba".encode()
    for i, token in enumerate(tokens):
        if transcript.add([token], is_last=i + 1 == len(tokens)):
            break
    assert transcript.pieces == pieces


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([], {}, "at least one token"),
        ([96], {}, "96 is not a token"),
        ([1.5], {}, "1.5 is not a token"),
        ("text", {}, "no tokenizer"),
        ([1] * 1024, {}, "1024 tokens and 1 more do not fit the context of 1024"),
        ([1], {"max_tokens": 1024}, "do not fit"),
        ([1], {"temperature": float("nan")}, "temperature is nan"),
        ([1], {"top_p": 2}, "top_p is 2"),
    ],
)
def test_bad_requests(llm, prompt, options, message):
    with pytest.raises(tercet.Error, match=message):
        llm.generate([PROMPT, prompt], **options)


def test_logits_that_are_nan_are_an_error(tmp_path):
    weights = make_weights()
    weights["lm_head.weight"][50, 0] = np.nan
    llm = tercet.llm.load(save_folder(tmp_path, weights))
    for temperature in 0, 1:
        with pytest.raises(tercet.Error, match="not numbers"):
            llm.generate([PROMPT], temperature=temperature, top_k=3)
