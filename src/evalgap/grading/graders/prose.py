"""Reading a reply as a person does: what it asserts, less its thinking, echoes and formatting.

Nothing here sees the gold, and the time taken grows in step with the length of the reply.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import islice

from evalgap.grading.case import LONGEST_REPLY, Case
from evalgap.spec.wording import Wording

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts that put no space between words, or none before a particle."""
LONGEST_SENTENCE = 1000
"""Longer ones are cut, so that no search within a sentence can take long."""
_ECHO_WORDS = 4
_LABELS_TRIED = 50

_THINK = r"(?:\w{1,20}[:_])?(?:think|thinking|thought|reasoning|scratchpad)"
_OPENS = re.compile(
    rf"(?<!`)[<◁]\|?{_THINK}\|?[>▷]|\[think\]|<\|channel\|?>(?:analysis|thought)|"
    r"\A\s*(?:analysis(?-i:[A-Z][ a-z])|Here is my thought process:)|"
    r"<\|(?:begin_of_thought|start_thinking|inner_prefix)\|>",
    re.I,
)
_CLOSES = re.compile(
    rf"(?<!`)[<◁]\|?/{_THINK}\|?[>▷]|\[/think\]|<\|channel\|>final<\|message\|>|assistantfinal|"
    r"<channel\|>|<\|content\|>|\.\.\.done thinking\.|"
    r"\A\s*Here is my thought process:(?s:.*?)Here is my response:|"
    r"<\|(?:end_of_thought|end_thinking|inner_suffix)\|>|\[begin final response\]",
    re.I,
)
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,30}\|>|\[END FINAL RESPONSE\]")

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚ʼ´", "'")
    | dict.fromkeys("“”„«»「」", '"')
    | dict.fromkeys("−‐‑–", "-")
    | dict.fromkeys("\u200b\ufeff\r", "")
    | {"⁄": "/", "—": " - ", "²": "^2", "³": "^3", "、": ", ", "，": ", "}
)
_SCRIPT_CHANGE = re.compile(rf"(?<=[{UNSPACED}])(?=[A-Za-z\d])|(?<=[A-Za-z\d])(?=[{UNSPACED}])")
_BOX_OR_BRACE = re.compile(r"\\(?:boxed|fbox) ?\{|\\[{}]|[{}]")
_MONTH_AND_YEAR = r"(?!In |By )[^\W\d]+ \d{4}\b"
_AFTER_AN_ORDINAL = rf"(?:[a-zà-ÿčřšžа-я]|{_MONTH_AND_YEAR})"
"""Much of Europe writes "14. März 1962" and "3. juni", where the point ends no sentence."""
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|vs)\.)(?<!Mrs\.)(?!(?<=[Nn]o\.) \d)"
    rf"(?!(?:(?<=\b\d\.)|(?<=\b\d\d\.)) {_AFTER_AN_ORDINAL})"
    r"(?<!\b[aiu]m \d\.)(?<!\b[aiu]m \d\d\.)\s+|"
    rf"(?<=[。।])|(?<=[{UNSPACED}][!?])"
)
_LINE_END = re.compile(r"\n(?![=/+×÷] ?\d)")
_PIECE = re.compile(rf".{{1,{LONGEST_SENTENCE}}}(?: |$)|.{{{LONGEST_SENTENCE}}}")
BULLET = re.compile(rf"^(?:[-*•>]|#{{1,3}}|\d{{1,2}}(?:\)|\.(?! {_MONTH_AND_YEAR})))\s+(?=\S)")
LEAD_IN = re.compile(
    r"(?:\b(?:(?<!this )(?<!that )answer|(?:correct|right|best|final) (?:option|choice|result))"
    r"(?: to (?:your|the|this) question| here)?"
    r"\s*(?:(?:is|would be|should be|must be|'s)\b\s*:?|[:=])|^A:|^####(?! [^\W\d])|"
    r"^(?:#+ )?(?:final )?answer$|^(?:result|solution):|"
    r"\b(?:respuesta|réponse|antwort|resposta|risposta|ответ)(?: \w+)??"
    r"(?: (?:es|est|ist|lautet|é|è)\b ?:?| ?:)|"
    r"答案(?:应该?|應該?)?(?:[是为為选選]:?|:)|答:|(?:所以|故|因此|应该?)[选選]择?|"
    r"(?:答え|正解)[は:]|정답[은:])\s*",
    re.I,
)
_LABELLED_LINE = re.compile(r"^ ?([^\W\d]{1,12})(?: \d+)? ?:(.*)", re.M)
_QUESTION_LABELS = ("Q", "Question", "Problem", "User")
CANNOT_ANSWER = re.compile(
    r"(?:\b(?:I|we)(?: (?:do not|don't|did not|didn't) (?:\w+ly )?(?:know|have|recall|"
    r"remember|see)|"
    r" (?:can ?not|can't|could not|couldn't) (?:\w+ly )?(?:tell|say|find|determine|answer|work|"
    r"calculate|confirm|verify|help|give|provide|solve|recall)|"
    r"(?:'m| am) (?:not (?:\w+ )?(?:sure|certain|able)|unsure|unable)| have no (?:idea|"
    r"way|access|\w*information))|"
    r"\b(?:not|n't) (?:\w+ )?(?:enough|sufficient) (?:information|data|details?|context)|"
    r"\b(?:impossible|not possible|no way) to (?:tell|say|know|determine|calculate|answer|compare)|"
    r"\b(?:can ?not|can't) be (?:determined|calculated|answered)|\byou(?:'re|"
    r" are)? ask(?:ed|ing)\b|"
    r"^(?:please|could you|can you) (?:\w+ )?(?:provide|tell me|clarify|give me|specify)|"
    r"\b(?:does not|doesn't) (?:say|state|specify|mention)|(?:^|, )(?:it|that) depends on|"
    r"不知道|不确定|无法确定).*?(?=\b(?:but|however|though|so)\b|[;:]| - |但|$)",
    re.I,
)
_DENIES = re.compile(
    r"(?:(?:\b(?:not|never|neither|nor|no|non|(?<!none other )than|instead of|unlike|"
    r"hardly|far from|"
    r"exclud(?:es?|ing)|eliminat(?:es?|ing)|rul(?:es?|ing) out|except|confused? with|"
    r"no es|pas|nicht|não é|не)|n't)[ -]+"
    r"(?:(?:a|an|the|very|really|so|too|at all|exactly|quite|be|been|that|entirely|actually|in|by|"
    r"particularly|option|choice|pick|choose|(?-i:(?:[A-Z], )*[A-Z],? (?:n?or|and))|"
    r"(?:think|say|call|believe) (?:it|this|that)(?:'s| is| was)?) )*|"
    r"(?:不是|并非|並非|不在|排除) ?)[\"'($€£#]?$",
    re.I,
)
_REJECTED = re.compile(
    r"[\"')]? ?(?:(?:is|was|would be) (?:(?:\w+ but |an? (?:common )?)?(?:wrong|incorrect)|"
    r"ruled out|not (?:right|correct|the|it)\b)|"
    r"(?:isn't|wasn't) (?:right|correct|the|it)\b|では(?:な|ありません)|じゃな|"
    r"[이가] 아[니닙]|"
    r"(?:选项)?是?(?:不对|不正确|错误))"
)
_QUESTION = re.compile(r"(?<!, right)(?<!, ok)(?<!, okay)\?['\)]*$|^\"[^\"]*\?\"$")
_TOOL_MARKUP = re.compile(
    r"<(tools|tool_calls?|tool_response|function_calls?)>.*?(?:</\1>|\Z)", re.S
)
_QUOTATION = re.compile(r'"([^"\n]+)"')


def without_thinking(text: str) -> tuple[str, bool]:
    """The reply less any inline thinking, and whether that thinking was finished.

    A reply that is too long to be graded is left as it is.
    """
    if len(text) > LONGEST_REPLY:
        return text, True
    after_thinking = _CLOSES.split(text)[-1]
    before, *unfinished = _OPENS.split(after_thinking, maxsplit=1)
    return before.strip(), not unfinished


def unboxed(text: str, rewrite: Callable[[str], str]) -> str:
    r"""With each `\boxed{…}` replaced by what `rewrite` makes of its content."""
    parts, done, depth, box = [], 0, 0, (0, 0)
    for mark in _BOX_OR_BRACE.finditer(text):
        if mark[0] in ("\\{", "\\}"):
            continue
        if depth:
            depth += -1 if mark[0] == "}" else 1
            if not depth:
                parts += [text[done : box[0]], rewrite(text[box[1] : mark.start()])]
                done = mark.end()
        elif len(mark[0]) > 1:
            depth, box = 1, mark.span()
    return "".join([*parts, text[done:]])


def with_tags_as_boxes(text: str) -> str:
    return re.sub(r"<answer>([^<]*)</answer>", r"\\boxed{\1}", text)


def plain(text: str) -> str:
    """Without Markdown, LaTeX or typographic variants. Case and lines are kept."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞]|\\[dt]?frac\b)", " ", _SPECIAL_TOKEN.sub("", text))
    text = unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).replace("⁄", "/")
    text = re.sub(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"\1/\2", text.replace("{,}", ","))
    text = unboxed(with_tags_as_boxes(text), "\nAnswer: {}\n".format)
    text = re.sub(r"<<[^<>\n]*>>|\\[()\[\],!]|\\(?=[$%])|\$\$|```\w*\n|`|\*\*|__", "", text)
    text = re.sub(r"(?<![\w*)])([*_])(?=\S)([^*_\n]+)(?<=\S)\1(?![\w*])", r"\2", text)
    return re.sub(r"[^\S\n]+", " ", _SCRIPT_CHANGE.sub(" ", text)).strip()


def words(text: str) -> str:
    """Lower-case words alone, one space apart."""
    return " ".join(re.findall(r"\w+", text.casefold()))


def sentences(text: str) -> list[str]:
    """Each line's sentences, without list markers."""
    lines = (BULLET.sub("", line.strip()) for line in _LINE_END.split(text))
    whole = (" ".join(part.split()) for line in lines for part in _SENTENCE_END.split(line))
    return [piece.strip() for sentence in whole for piece in _PIECE.findall(sentence)]


@lru_cache(maxsize=256)
def _sent(prompt: Wording) -> str:
    return f" {words(plain(prompt.reveal_plaintext()))} "


def _copied(text: str, case: Case, least: int = _ECHO_WORDS) -> bool:
    passage = words(text)
    return length(passage) >= least and f" {passage} " in _sent(case.prompt)


def length(text: str) -> int:
    """In words. Two characters of an unspaced script make one."""
    return len(text.split()) + len(re.findall(f"[{UNSPACED}]", text)) // 2


def statements(case: Case) -> list[str]:
    """What the reply asserts: no questions, no "I don't know …", nothing copied from the prompt."""
    # A call that a model writes out as text says nothing to the user.
    text = plain(_TOOL_MARKUP.sub(" ", case.reply.reveal_plaintext()))
    written = sentences(_before_the_next_question(text, case))
    if len(written) == 1 and length(written[0]) < _ECHO_WORDS - 1:
        return written
    choices = {words(plain(choice.reveal_plaintext())) for choice in case.choices}

    def asserted(sentence: str) -> str:
        unlabelled = re.sub(r"^(?:Q|Question|You (?:asked|said|wrote)):", "", sentence)
        if words(unlabelled) in choices or words(unlabelled)[2:] in choices:
            return sentence
        is_echo = _copied(unlabelled, case) and not LEAD_IN.match(sentence)
        if is_echo or _QUESTION.search(unlabelled):
            return ""
        return CANNOT_ANSWER.sub("", sentence).strip()

    return list(filter(None, map(asserted, written)))


def _before_the_next_question(text: str, case: Case) -> str:
    """A base model answers, and then invents further questions and answers those too.

    In any language, such a question has the label that the prompt's own has.
    """
    for line in islice(_LABELLED_LINE.finditer(text), _LABELS_TRIED):
        label, rest = line.groups()
        as_in_prompt = rest.endswith("?") and f" {label.casefold()} " in _sent(case.prompt)
        if line.start() and (label in _QUESTION_LABELS or as_in_prompt):
            answer = text[: line.start()].rstrip()
            return answer if re.search(r"\w", answer) and not answer.endswith(":") else text
    return text


def without_quotations(sentence: str, case: Case) -> str:
    """Less any passage of the prompt that it puts in quotation marks."""
    return _QUOTATION.sub(lambda quote: '""' if _copied(quote[1], case, 3) else quote[0], sentence)


def without_options(sentence: str) -> str:
    """Less an opening such as "Between A and B,", which picks neither."""
    return re.sub(r"(?i)^(?:between|of|out of|among) [^,]+ (?:and|or) [^,]+, ", "", sentence)


def without_echoes(case: Case) -> str:
    """The reply as it was written, less each sentence that is copied from the prompt."""
    return re.sub(
        r"\S[^\n]*?(?:[.!?](?=\s)|[。？！]|$)",
        lambda sentence: "" if _copied(plain(sentence[0]), case) else sentence[0],
        case.reply.reveal_plaintext(),
        flags=re.M,
    ).strip()


def denied(sentence: str, start: int, end: int) -> bool:
    """Whether the sentence names this span only to rule it out, as in "not positive"."""
    return bool(
        _DENIES.search(sentence, max(0, start - 48), start) or _REJECTED.match(sentence, end)
    )


def mentions(sentence: str, phrase: str) -> list[tuple[int, int]]:
    """Where the phrase stands as whole words, in any case."""
    if not phrase or phrase.casefold() not in sentence.casefold():
        return []
    letter = rf"[^\W{UNSPACED}]"
    pattern = rf"(?<!{letter})(?<!\d[.,]){re.escape(phrase)}(?!{letter}|[+#]|[.,]\d|-\w)"
    return [match.span() for match in re.finditer(pattern, sentence, re.I)]


def bare(text: str) -> str:
    """Without surrounding quotes and brackets, closing punctuation or line breaks."""
    return " ".join(text.split()).lstrip("\"'([ ").rstrip("\"')].!,;:。 ")
