"""English word lists for search."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = word_set("""
    a about above after again all also am an and any are as at be because been before being below between both but by
    can could did do does doing done during each either for from had has have having he her here hers herself him
    himself his how i if in into is it its itself just me might more most much must my myself no nor not of off on once
    only onto or other our ours ourselves out over own same shall she should so some such than that the their theirs
    them themselves then there these they this those through to too until up upon us very was we were what when where
    whether which while who whom whose why will with would you your yours yourself
""")

# Stop words that are not also common words of another language.
ONLY_ENGLISH = word_set("""
    the and with that this are has from what you your not it its when where which who how does did been they their she
    about would should were
""")

# Words that shape a question and are seldom in its answer.
QUESTION_WORDS = word_set("""
    kind kinds type types sort many mention mentioned mentions describe described say said says tell told think
    likely according something anything thing things know known please
""")

TIME_WORDS = word_set("""
    yesterday today tonight tomorrow ago last next recently lately since week weeks weekend weekends month months year
    years monday tuesday wednesday thursday friday saturday sunday january february march april june july august
    september october november december summer winter autumn
""")

# Forms that no suffix rule finds. Those that are also other words (left, lives, saw, bit, rose) are not here.
_VERB_FORMS = word_set("""
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    choose/chose/chosen come/came deal/dealt dig/dug draw/drew/drawn drink/drank drive/drove/driven eat/ate/eaten
    fall/fell/fallen feed/fed feel/felt fight/fought find/found fly/flew/flown forget/forgot/forgotten
    freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes grow/grew/grown hang/hung hear/heard
    hide/hid/hidden hold/held keep/kept know/knew/known lead/led learn/learnt lend/lent lose/lost make/made mean/meant
    meet/met pay/paid ride/rode/ridden run/ran say/said see/seen seek/sought sell/sold send/sent shoot/shot show/shown
    sing/sang/sung sit/sat sleep/slept speak/spoke/spoken spend/spent stand/stood steal/stole/stolen stick/stuck
    swim/swam take/took/taken teach/taught tell/told think/thought throw/threw/thrown understand/understood
    wake/woke/woken wear/wore/worn win/won write/wrote/written
""")
_OTHER_FORMS = word_set("""
    child/children foot/feet knife/knives man/men
    mouse/mice person/people tooth/teeth wife/wives woman/women index/indices favorite/favourite/fave/fav color/colour
    behavior/behaviour center/centre theater/theatre mother/mom/mum father/dad picture/pic/pics repository/repo/repos
    configuration/config
""")
IRREGULAR = {form: base for base, *forms in (each.split("/") for each in _VERB_FORMS | _OTHER_FORMS) for form in forms}
PAST_FORMS = frozenset(form for each in _VERB_FORMS for form in each.split("/")[1:]) - {"goes"}
