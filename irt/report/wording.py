"""Every word of a student's page, in each language. It is written for a child and a parent."""

from typing import NamedTuple


class Wording(NamedTuple):
    heading: str
    student: str
    grade: str
    wave: str
    your_score: str
    band_note: str
    your_level: str
    near_level: str
    quoted: str
    joiner: str
    below: str
    at_least: str
    change: str
    headlines: dict[str, str]
    moved: tuple[str, str, str]
    """Down, not at all, and up."""
    points: tuple[str, str]
    """One, and any other number."""
    meanings: dict[str, str]
    first_score: str
    not_compared: str
    history: str
    score: str
    range: str
    level: str
    span: str
    no_score: str
    reasons: dict[str, str]
    other_reason: str
    footnote: str
    release: str


ENGLISH = Wording(
    heading="Your result",
    student="Student",
    grade="Grade",
    wave="Test",
    your_score="Your score",
    band_note=(
        "No test is exact: on another day, or with other questions, you might score a little higher or "
        "lower. What you can really do is very likely in this range."
    ),
    your_level="Your level",
    near_level="Your likely range also reaches {levels}.",
    quoted="“{}”",
    joiner=" and ",
    below="below {score}",
    at_least="from {score}",
    change="Has your score changed?",
    headlines={
        "higher": "Yes, it has gone up",
        "lower": "Yes, it has gone down",
        "no clear change": "No clear change",
    },
    moved=(
        "Your score is {points} lower than in {wave}. ",
        "Your score is the same as in {wave}. ",
        "Your score is {points} higher than in {wave}. ",
    ),
    points=("{} point", "{} points"),
    meanings={
        "higher": "That is more than luck would explain. You can do more than you could before.",
        "lower": (
            "That is more than luck would usually explain. One test does not tell the whole story, so talk "
            "with your teacher about what was hard and what could help."
        ),
        "no clear change": (
            "Scores also move by luck, and these two are too close to tell whether you have really "
            "changed. It does not mean that you have learned nothing."
        ),
    },
    first_score="This is your first score. Next time, you will see how it has changed.",
    not_compared="There is no earlier score to compare with this one.",
    history="Your scores over time",
    score="Score",
    range="Likely range",
    level="Level",
    span="{low} to {high}",
    no_score="No score this time",
    reasons={
        "no answers": "We have no answers from you for this test.",
        "too few answers": "There were too few answers to work out a fair score.",
    },
    other_reason="This test could not be scored. Your teacher can tell you why.",
    footnote=(
        "For parents: every test and grade is on the same scale, so scores can be compared from year to "
        "year even though the questions differ. The likely range is a 95% interval, and a change is called "
        "clear only when it is too large, at that same 95%, to come from measurement error."
    ),
    release="(Release {})",
)

JAPANESE = Wording(
    heading="あなたの結果",
    student="番号",
    grade="学年",
    wave="実施回",
    your_score="あなたのスコア",
    band_note=(
        "テストの点は、その日の調子や出る問題によって少し上下します。あなたの本当の力は、この範囲にあると考えられます。"
    ),
    your_level="あなたのレベル",
    near_level="実力の範囲は、{levels}にもかかっています。",
    quoted="「{}」",
    joiner="と",
    below="{score}未満",
    at_least="{score}以上",
    change="前回とくらべて",
    headlines={
        "higher": "力がのびました",
        "lower": "スコアが下がりました",
        "no clear change": "はっきりした変化はありません",
    },
    moved=(
        "前回（{wave}）より{points}低いスコアでした。",
        "前回（{wave}）と同じスコアでした。",
        "前回（{wave}）より{points}高いスコアでした。",
    ),
    points=("{}点", "{}点"),
    meanings={
        "higher": "たまたまとは考えにくい、大きな差です。前よりもできることがふえています。",
        "lower": (
            "たまたまとは考えにくい差です。ただし、一回のテストですべてが決まるわけではありません。"
            "むずかしかったところや、これからの学び方を先生と話してみましょう。"
        ),
        "no clear change": (
            "スコアはたまたま上下することもあるため、この二回の結果だけでは、力が変わったかどうかは言えません。"
            "力がついていないという意味ではありません。"
        ),
    },
    first_score="今回がはじめてのスコアです。次回から、前回とくらべられます。",
    not_compared="今回とくらべられる前回のスコアはありません。",
    history="これまでのスコア",
    score="スコア",
    range="実力の範囲",
    level="レベル",
    span="{low}〜{high}",
    no_score="今回のスコアはありません",
    reasons={
        "no answers": "このテストの解答がありませんでした。",
        "too few answers": "解答が少なかったため、スコアを出せませんでした。",
    },
    other_reason="このテストのスコアは出せませんでした。くわしくは先生に聞いてください。",
    footnote=(
        "保護者の方へ：スコアはどの回・どの学年でも共通の尺度で表しているため、問題が違っても比べられます。"
        "「実力の範囲」は95%の区間です。変化は、同じ95%の基準で測定誤差を超えた場合にだけ、上がった・下がったと判定しています。"
    ),
    release="（第{}版）",
)

WORDINGS = {"en": ENGLISH, "ja": JAPANESE}
