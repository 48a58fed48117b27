"""A count of tokens that errs high, with no tokenizer: the corpus does not know which model will read it.

A byte-level tokenizer spends one token a byte at worst, and that is the price of everything here except runs of
ASCII letters. Those cost what random letters do, unless they are a very common English word.
"""

import re

_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,64}|.", re.DOTALL)
_AWKWARD_LETTERS = frozenset("jkqvwxyz")
# After a space, each is one token in every encoding that the tests check.
_WORDS = """
about add after again against agent all already also always an and another answer any are as ask at back bad be
because been before being between both bound budget build but by cache call called calls can cannot case cause change
check client close code command commit config connection could count data database day deadline default delete deploy
did disk do does done down draft during each empty end entry error errors even event ever every fail failed fails
failure file files first fix for forever from full get give go had hang hanging has have held here hold host hour
hours how hung if in incident input instead into is it its job just keep key kill known large last later leave left
lesson lessons let limit line list load lock log long look loop lost make many may memory message messages might
migration minute minutes missing model more most much must name need needs network never new next night no not nothing
now number of off old on once one only open or other our out output over own page path pattern pending per person pool
port process production provider put query queue rate read record release reply request requests response restart
result return returned returns rule run running runs same search second seconds see send sent server service session
set short should show silent since size slow so socket some stale start state step still stop stream stuck such take
task test tests than that the their them then there these they this those thread through time timeout times to token
too tool try turn twice two under until up update upstream use used user users value verify version wait waited
waiting want was we were what when where whether which while who whole why will with within without work worker would
write writes writing wrong yet you your
"""
COMMON_WORDS = frozenset(f" {word}" for word in _WORDS.split())


def estimate(text: str) -> int:
    return sum(map(_cost, _PIECE.findall(text)))


def clip(text: str, most_tokens: int) -> str:
    """The text, or as much of its start as fits with an ellipsis."""
    spent, fits_to = 0, 0
    for piece in _PIECE.finditer(text):
        spent += _cost(piece[0])
        if spent > most_tokens:
            return text[:fits_to].rstrip(" \\") + "…"
        if spent <= most_tokens - len("…".encode()):
            fits_to = piece.end()
    return text


def _cost(piece: str) -> int:
    if piece in COMMON_WORDS:
        return 1
    if len(piece) == 1:
        return len(piece.encode(errors="surrogatepass"))
    letters = piece.lstrip(" ")
    awkward = sum(letter in _AWKWARD_LETTERS for letter in letters)
    return min(len(piece), (3 * len(letters) + 2 * awkward + 5) // 5 + letters[0].isupper())
