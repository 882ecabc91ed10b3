"""Finding sentences in which people say of themselves that they have improved."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.ingest.tables import read_text

_SENTENCE = r"[^.!?\n]*(?:[.!?]+[\"”')]*|\n|$)\s*"
_SPELLED_OUT = [
    (r"[’‘`´]", "'"),
    (r"\bi'?m\b", "i am"),
    (r"\bi'?ve\b", "i have"),
    (r"\b(?:can'?t|cannot)\b", "can not"),
    (r"\b(do|does|did|is|are|was|were|has|have|had|would|could|should|wo|ai)n'?t\b", "$1 not"),
    (r"\b(it|that|life|therapy|depression|anxiety|mood|health|medication)'s\b", "$1 is"),
    (r"[ \t]+", " "),
]

_OPENING_QUOTE = re.compile(r"[\"“]|(?<!\w)'\w")
_CLOSING_QUOTES = {'"': re.compile('"'), "“": re.compile("”"), "'": re.compile(r"\S'(?!\w)")}
_NEW_CLAUSE = re.compile(
    r"[;:—–(]| - |\b(?:but|because|although|though|however)\b|, (?:and|so|now)\b| and (?=i )"
)
# Words earlier in the clause that keep the phrase from being an assertion.
_NOT_ASSERTED = re.compile(
    r"""\b(?:
        # conditions
          if | unless | whether | until | till | when | whenever | once(?!\ (?:again|more))
        | before | every\ time | each\ time | as\ soon\ as | so\ that | in\ case | by\ the\ time
        | provided | as\ long\ as | could\ it\ be | as\ far\ as
        # wishes
        | wish\w* | hope | hoping | hoped | hopefully | pray\w* | would\ love | fingers\ crossed
        | want(?:s|ed)?(?!\ to\ (?:\w+\ ){0,4}(?:say|share|report)) | wanna | wait\w*\ for
        | imagin\w+ | dream\w* | one\ day | some\ ?day
        # pretence
        | pretend\w* | (?<!gonna\ )(?<!to\ )(?<!not\ )lie[ds]? | lying | fak(?:e|ing)
        | act(?:ing)? | keep\ saying | so\ (?:\w+\ ){1,2}think
        | appearance | impression | illusion | (?:kidding|fooling)\ myself | convinc\w+
        | (?<!not\ )believes? | (?:seem|look|sound)s?\ like | as\ though
        | on\ (?:paper|the\ outside|instagram|social\ media)
        # doubt and denial
        | doubt\w* | maybe | perhaps | suppos\w+ | assum\w+ | thought | no\ (?:way|sign)
        | nothing\ in | not\ that | neither | nor | (?<!can\ )not\ believe
        | (?:not|never)\ (?:\w+\ ){0,4}(?:think|say|feel|sure|mean|know|like|claim|seem)\w*
        # other people's words and lives
        | (?:tell|tells|telling|told)\ \w+ | says | said | claims? | thinks | insists? | ask(?:s|ed)
        | (?:i|i\ just|and)\ say(?:ing)?(?!\ that)
        | (?:they|people|everyone|friends|parents|doctors|you)\ (?:\w+\ )?(?:think|say\w*)
        | according\ to | announc\w+ | wrote | texted | (?:was|were)\ like | to\ hear | congrat\w+
        | you\ (?:can|will|might) | you'll
    )\b | \b(?:not|never|no|nothing|none\ of\ (?:the|my)|how)\ $""",
    re.VERBOSE,
)
_SOMEONE_ELSES = re.compile(r"\b(?:your|his|her|their|\w+'s) (?:\w+ )?$")
# Words after the phrase that give it another meaning or another subject.
_ANOTHER_MEANING = re.compile(
    r"""^\ (?: (?:if|when|whenever|knowing|off|soon|academically|and\ (?:forth|worse)
          |as\ an?|for\ a\ (?:while|bit|few))\b
        | at\ (?!last|least|home|the\ moment) | about\ (?!myself|life|things|my\ life)
        | than\ (?!(?:i|it|they|ever|before|last|a|yesterday)\b)
        | (?:grades|marks|scores|results|qualified|prepared|equipped|suited|informed)\b
        | (?:in|on|with)\ (?:the|this|that)\ (?!last|past|same|morning|end|long|new|med|depr|anx)
        | (?:in|on|with|from)\ (?:my\ |the\ |this\ |that\ |a\ )?
          (?:class|school|college|math|calc|chem|physics|course|exam|test|game|essay|project
            |thesis|surgery|flu|cold|covid|injury|grade)
        | on\ (?!my\ (?:med|new)|med|the|this|\d)
        | (?:most|some|all)\ of\ the | to\ (?:hear|see|help|report)
        | (?:all\ )?my\ (?!mental|mood|life|depr|anx|sleep|old\ self)
        | (?:(?:out\ )?(?:for|with)\ )?(?:you|your|him|her|them|his|their|people|others)\b
          (?!\ (?:guys|all)) )""",
    re.VERBOSE,
)
_TAKEN_BACK = re.compile(
    r"\b(?:but|until|only to|and then|and now|now i)\b.*"
    r"\b(?:worse|relaps|crash|return|fell apart|square one|rock bottom|(?:came|is|it is|am) back)"
    r"|\bbut (?:i am|they are|it is|i do) not\W*$|\b(?:is|was) a lie\b|\bnone of it\b"
    r"|\b(?:just kidding|yeah right|said no one|take (?:it|that) back|or so|or at least that)\b"
    r"|/s\b|\baged like milk"
)


def _normalized(texts: pl.Series) -> pl.Series:
    texts = texts.str.to_lowercase().str.strip_chars()
    for pattern, replacement in _SPELLED_OUT:
        texts = texts.str.replace_all(pattern, replacement)
    return texts


@dataclass(frozen=True)
class Phrases:
    patterns: tuple[str, ...]

    @classmethod
    def read(cls, path: Path) -> "Phrases":
        macros: dict[str, str] = {}
        patterns = []
        for number, line in enumerate(read_text(path).splitlines(), start=1):
            if line.strip()[:1] in ("", "#"):
                continue
            definition = re.match(r"([A-Z_]+) = (.*)", line)
            body = definition[2] if definition else line.strip().replace("’", "'")
            try:
                body = re.sub(r"\{([A-Z_]+)\}", lambda match: macros[match[1]], body)
                if definition:
                    macros[definition[1]] = body
                    continue
                # Phrases meet spelled-out text, so "I'm okay" must be spelled out too.
                body = _normalized(pl.Series([body]))[0]
                patterns.append(f"(?:{body})")
                re.compile(patterns[-1])
                pl.Series([""]).str.contains(patterns[-1])
            except (KeyError, re.error, pl.exceptions.ComputeError) as error:
                cause = str(error).strip().splitlines()[-1]
                raise StudyError(f"{path}, line {number}, is not a valid phrase: {cause}") from None
        if not patterns:
            raise StudyError(f"{path} has no phrases. Delete it to use the built-in ones.")
        return cls(tuple(patterns))

    def scan(self, texts: pl.Series) -> pl.DataFrame:
        """For each text: `reports_improvement`, and `withheld`, the text without any sentence
        that matches a phrase, affirmed or not (null if nothing is left)."""
        sentences = (
            pl.DataFrame({"sentence": texts.str.extract_all(_SENTENCE)})
            .with_row_index()
            .explode("sentence")
        )
        plain = _normalized(sentences["sentence"])
        # Polars finds the few sentences with a phrase. One pattern at a time, with ASCII word
        # boundaries, is twenty times as fast as their union.
        tests = (pl.first().str.contains(rf"(?-u:\b){p}(?-u:\b)") for p in self.patterns)
        matches = plain.to_frame().select(pl.any_horizontal(tests)).to_series().fill_null(False)
        compiled = [re.compile(rf"\b{pattern}\b") for pattern in self.patterns]
        rows = matches.arg_true()
        affirmed = pl.repeat(False, len(plain), eager=True)
        if len(rows):
            affirmed.scatter(rows, [_is_affirmed(sentence, compiled) for sentence in plain[rows]])
        return (
            sentences.with_columns(matches=matches, affirmed=affirmed)
            .group_by("index", maintain_order=True)
            .agg(
                reports_improvement=pl.col("affirmed").any(),
                withheld=pl.col("sentence").filter(~pl.col("matches")).str.join(""),
            )
            .select("reports_improvement", pl.col("withheld").str.strip_chars().replace("", None))
        )


def _without_quotations(sentence: str) -> str:
    """One regular expression would read to the end again from every mark that is never closed."""
    outside, start, position = [], 0, 0
    closable = dict(_CLOSING_QUOTES)
    while opening := _OPENING_QUOTE.search(sentence, position):
        mark, position = opening[0][0], opening.end()
        if mark in closable and (closing := closable[mark].search(sentence, position)):
            outside.append(sentence[start : opening.start()])
            start = position = closing.end()
        else:
            closable.pop(mark, None)
    return " … ".join([*outside, sentence[start:]])


def _is_affirmed(sentence: str, patterns: list[re.Pattern[str]]) -> bool:
    sentence = _without_quotations(sentence)
    for match in (match for pattern in patterns for match in pattern.finditer(sentence)):
        # A phrase may begin with the word that opens its clause.
        opening = re.match(r"(?:and|but|so) |", match[0])
        start = match.start() + (opening.end() if opening else 0)
        before = _NEW_CLAUSE.split(sentence[max(0, start - 300) : start + 2])[-1][:-2]
        after = sentence[match.end() : match.end() + 300]
        asked = "?" in re.split(r"[,;]|\bbut\b", after)[0]
        if not (
            asked
            or re.search(r"[\"“]\w[^\"”]*$", before)  # a quotation that runs past the sentence
            or _NOT_ASSERTED.search(before)
            or _SOMEONE_ELSES.search(before)
            or _ANOTHER_MEANING.search(after)
            or _TAKEN_BACK.search(after)
        ):
            return True
    return False
