"""Times an engine's answers, and finds its quickest setting that is accurate enough."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median

from workload import Answers, overlap

RECALL_MIN = 0.95
# Passes over the questions are repeated for this long. Lumbung's side has the same rule.
PHASE_SECONDS = 2.0
TRIAL_QUESTIONS = 100
# A trial's recall is within about this of that of all questions.
TRIAL_ERROR = 0.02

# Answers the question with this number.
Ask = Callable[[int], list[int]]


@dataclass
class Setting:
    name: str
    # Puts it into effect.
    apply: Callable[[], Ask]


# Settings that are ever slower and more accurate.
Ladder = Iterable[Setting]


@dataclass
class Timing:
    setting: str
    answers: Answers
    pass_seconds: list[float]

    @property
    def per_second(self) -> float:
        return len(self.answers) / median(self.pass_seconds)


@dataclass
class Peer:
    """An engine that has been loaded."""

    load_seconds: float
    # The ways to answer a case.
    ladders: Callable[[str], list[Ladder]]


def run(setting: Setting, questions: int, seconds: float = 0.0) -> Timing:
    ask, timing = setting.apply(), Timing(setting.name, [], [])
    while sum(timing.pass_seconds) <= seconds:
        began = time.perf_counter()
        timing.answers = [ask(number) for number in range(questions)]
        timing.pass_seconds.append(time.perf_counter() - began)
    return timing


def quickest(ladders: list[Ladder], questions: int) -> Timing:
    """Where every setting is exact."""
    timings = (run(setting, questions, PHASE_SECONDS) for ladder in ladders for setting in ladder)
    return max(timings, key=lambda timing: timing.per_second)


def quickest_accurate(ladders: list[Ladder], expected: Answers) -> Timing:
    """Tries settings on a few questions, and then the promising ones on all, the quickest first."""
    promising: list[tuple[float, Setting]] = []
    rate_to_beat = 0.0
    for ladder in ladders:
        for step, setting in enumerate(ladder):
            if step == 0:
                # Warms the caches.
                run(setting, TRIAL_QUESTIONS)
            trial = run(setting, TRIAL_QUESTIONS)
            recall = overlap(trial.answers, expected)
            print(f"  {setting.name}: {recall:.3f} at {trial.per_second:,.0f}/s", file=sys.stderr)
            if recall >= RECALL_MIN - TRIAL_ERROR:
                promising.append((trial.per_second, setting))
            if recall >= RECALL_MIN + TRIAL_ERROR:
                rate_to_beat = max(rate_to_beat, trial.per_second)
            if trial.per_second <= rate_to_beat:
                break
    for _, setting in sorted(promising, key=lambda pair: -pair[0]):
        first = run(setting, len(expected))
        if overlap(first.answers, expected) >= RECALL_MIN:
            again = run(setting, len(expected), PHASE_SECONDS)
            return max(first, again, key=lambda timing: timing.per_second)
    sys.exit(f"error: no setting reaches a recall of {RECALL_MIN}")
