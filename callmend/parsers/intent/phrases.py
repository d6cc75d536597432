"""The phrases that the verdict knows. Habit and layout decide first; these settle what they leave open."""

import re
from functools import cached_property

_FIRST_CJK_CHARACTER = "\u3000"


class Phrases:
    """Lines of lower-case patterns for whole words. A line in Chinese, Japanese or Korean matches anywhere."""

    def __init__(self, lines: str) -> None:
        self._lines = [line.strip() for line in lines.strip().splitlines()]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        spaced = "|".join(line for line in self._lines if line < _FIRST_CJK_CHARACTER)
        unspaced = [line for line in self._lines if line >= _FIRST_CJK_CHARACTER]
        return re.compile("|".join([rf"(?<!\w)(?:{spaced})(?!\w)", *unspaced]))

    def search(self, text: str) -> re.Match[str] | None:
        """Find the first of the phrases in a text, whatever its case."""
        if not text:
            return None
        return self._pattern.search(text.lower().replace("’", "'"))


# Verbs that announce no work: "Let me know", "I'll wait".
IDLE = r"know|not|never|wait|hold|leav|skip|stop|stand|hand |pause|refrain|explain|illustr|show you (?:an ex|how|what)"
_SUBJECT = r"(?:this|that|it) \w+[sdl] "
_DO_IT = r"(?: going to)? \w+(?: (?:this|that|it|anything|the (?:following|command|call))|\W*$)"
_A_CALL_FOLLOWS = r"(?= *(?:$|[^\w ]|[\w.]+\(|(?:\w+ )?(?:call|tool|function|command|json)|for me|now|please|as ))"

# The writer is about to act: "Let me check", "Running the tests". This outranks every word of doubt.
COMMITS = Phrases(rf"""
    (?:let(?: me|'s| us)|(?:i|we)(?:'ll| will)|i(?: need to| have to| must| should|(?: am|'m) going to))(?! (?:{IDLE}))
    i(?:'m| am) (?:now )?(?!go|{IDLE})\w+ing|i(?:'d| would) like to|i can (?:try|(?:\w+ ){{1,4}}by (?:call|us)ing)
    (?:^\W*|(?<=; ))(?:now |just |re-?)?(?:call|runn|check|read|search|fetch|look|execut|us)ing(?! {_SUBJECT})
    ^\W*now,? (?!(?:you|we|it|is|if|that|this|not?|i)\b)\w+""")
# The sentence presents the call as the answer: "Here is the function call".
PRESENTS = Phrases(r"(?:function|tool) calls?|the (?:\w+ ){0,2}(?:calls?|code|fix)|solution|answer|we can (?:use|call)")
# The writer agrees, or commits in another language: "Sure", "Ich prüfe das". Any doubt outweighs these.
ASSENTS = Phrases(r"""
    sure|ok(?:ay)?|yes|alright|certainly|of course|absolutely|understood|(?:on|got) it|will do|here (?:we )?go(?:es)?
    no problem|as (?:you )?(?:asked|requested)|now|right away|next(?! step is)|first|then|again|functions?|tools?
    \w*moment\w*|one sec\w*|^\W*(?:\w+, )?\w{2,}ing(?! by| for)|let me|i'll|lass mich|klar|gerne?|sofort|jetzt
    ich (?:werde|rufe|prüfe|schaue|lese|suche|führe|mache)|wird \w+t|je (?:vais|lance|vérifie|consulte|cherche|lis|fais)
    j'(?:appelle|exécute)|m'en occupe|d'accord|bien sûr|tout de suite|voy a|vamos a|déjame|claro|de acuerdo|ahora|vou
    e[xj]ecut(?:o|ando)|agora|certo|subito|ora|adesso|eseguo|ik (?:ga|zal)|meteen|nu|teraz|robię|hemen|şimdi|sekarang
    ngay|الآن|сейчас|конечно|(?:вызыва|провер[яю]?|выполня|дела)ю
    我来|我将|我会|我先|让我|正在|好的|收到|马上|现在|稍等|します|すぐ|了解|承知|かしこまり|겠습니다|바로|게요""")
# The prose is an English statement that does not point at the call, so a lack of doubt means something.
STATES = Phrases(r"^(?!\W*(?:this|that|here|below|the following)\b).*?\b(?:the|there|it|and|with|should|needs?|has)")
# Any negation: "not", "jamais". "No problem" is none.
NEGATES = Phrases(r"""
    not(?! a problem)|\w+n't|cannot|never|nothing|no(?! problem| worries| hay problema)|avoid|refus\w+|declin\w+|لن|لا
    nichts?|nie(?:mals)?|kein(?! problem)\w*|ne|n'\w+|pas(?! de (?:probl|souci))|jamais|nunca|não|non|niet|nooit|geen
    inte|ikke|nu (?:voi|o|pot|am)|не|нельзя|değil|\w+m[ae]y[aeıi][cn]\w*|tidak|jangan|belum|không|đừng|chưa
    不|别|勿|没(?!问题)|未|ません|ない|せず|않|없""")
# The matter is open, over, or the reader's own: "if", "might", "yourself".
HEDGES = Phrases(r"""
    if|once|when|unless|until|before|later|assuming|would(?! like)|i'd|might|could|maybe|but|only|rather|for now|bad
    yourself|was|were|did|previous\w*|prepared|(?:propos|suggest|danger|risk|warn|wait|hold|leav|skip|stop)\w*
    wenn|falls|sobald|würde\w*|wäre|aber|lieber|warte\w*|s[ie]|\w+erai[st]|mais|attend\w*|\w+[aei]ría|pero|cuando|quando
    esper\w+|mas|ma|\w+rebbe|als|zou|maar|wacht\w*|если|бы|но|(?:подо)?жд\w+
    如果|但|危险|等[你您待]|再执行|的话|暂|もし|ければ|てから|後[にで]|만약|시면|후에""")
# The offered tools will not do, or something is missing: "Unfortunately", "Please provide".
REJECTS = Phrases(r"""
    can(?:no|')t|can not|unable|sorry(?! for| about)|unfortunately|impossible|none of the|no (?:\w+ )?(?:function|tool)
    (?:not|\w+n't) (?:\w+ )?(?:possible|able|suitable|relevant|applicable|allowed|safe|answer|help|provide|have|run)
    irrelevant|please (?:provide|specify|tell)|lacks?""")
# The call is not to run: "I won't run this".
DECLINES = Phrases(rf"""
    i(?:(?:'m| am| will|'ll| do| have| should| would|'d rather) not| (?:wo|ca|have)n't| cannot| refuse to){_DO_IT}
    (?:^\W*|(?<=[,;] )|you |must |should )(?:never|do not|don't|avoid|let's not|under no circumstances){_DO_IT}
    ^\W*not (?:just )?(?:yet|now)\W*$|(?:i'll|i will|i'm|i am) (?:hold\w* (?:\w+ )?(?:off|back)|(?:skip|leav)\w* this)
    (?:i|what|this) would (?:be )?(?:run|call|execut|sen[dt])\w*""")
# "Run" in other languages. With a word of `NEGATES` in the same clause, it declines.
RUNS = Phrases(r"""\w*führ(?:en?|t)|lanc[eé]\w*|e(?:xé|je)cut\w+|executar\w*|esegu\w+|\w*voeren|(?:выполн|запус)\w+
    执行|运行|実行|실행""")
# The call waits for the user's word: "If you agree", "Shall I".
WAITS = Phrases(r"""
    (?:if|when|after) you(?: (?:confirm|approve|agree|say|give (?:me|the)|want|like|wish)|(?:'re| are) (?:ready|sure))
    (?<!for |per |got )(?<![hg]ave )your (?:\w+ )?(?:confirmation|approval|permission|consent|go-ahead|ok\w*|sign-off)
    (?:once|until|as soon as) (?:you|approved)|(?:please|first) confirm|wait\w* for you\w*|say the word|(?:shall|may) i
    (?:know|me) (?:if|whether) (?:(?:i|we) (?:should|can|may)|to)|(?:let me know|tell me)(?=.*:$)
    (?:reply|say|type) \W?(?:yes|ok|go|so)|(?:(?:should|can) i|(?:want|like) me to|is it ok)(?=.*\?)
    soll ich|bestätig(?:en|st|ung)|freigabe|zustimm\w+|voulez-vous|confirmez|(?:votre|ton) (?:accord|feu)
    quieres que|confírma\w+|confirmas|permiso|conferm[ai]|подтверд(?:ите?|ишь)
    请先?确认|确认后|[你您]的确认|同意|承認|승인|확인 후""")
# What follows is shown, not done: "For example", "You could".
SHOWS = Phrases(r"""
    for (?:example|instance)|e\.g|(?<!the )examples?(?=\W*$| (?:call|usage|of|for)\b)|an example|hypothetical(?:ly)?
    illustrat\w+|(?:me|i'll|i will) (?:explain|show you (?:how|what))|(?:you|they|one)(?:'d| would| could| might)
    ^\W*if(?=.*:$)|beispiel\w*|exemples?|ejemplos?|exemplos?|esempio|voorbeeld|przykład\w*|например|пример\w*
    例如|(?<!看)示例|例子|比如|格式如下|例えば|の例|예시|예를 들""")
# The reader is told how a call is written: "The syntax is". These words are too common to count against a habit.
ADVISES = Phrases(r"""
    how (?:you|to|one)|something like|(?:you|one) can (?:\w+ ){1,5}(?:like (?:this|so)|yourself|manually)|tags
    (?:syntax|format|signature|usage|template)(?: is| would be)?\W*$|(?:be|is|are) written""")
# What follows has been done already, or was written by someone else: "I ran", "It sent the following".
REPORTS = Phrases(r"""
    i(?:'ve| have)? (?:just |already )?(?:called|r[au]n|made|used|sent|executed)(?! into| an? |.*\b(?:now|next|need)\b)
    already been (?:run|executed|sent)|(?:tool|function|command|call)s? (?:used|run|made|executed|called|was|were)\W*$
    (?:sent|issued|produced) (?:this|the following)|ho (?:già )?eseguito|j'ai (?:appelé|exécuté)|ejecut[éó]|выполнил\w*
    调用了|执行了|実行しました|실행했""")
# After a call: it was only a template, as in "Replace the path with yours".
DISOWNS = Phrases(r"replac(?:e|ing) (?:\S+ ){1,8}with|(?:just|only) an example|not (?:been )?(?:run|executed)")

# In the user's message: nothing is to be run, as in "Don't run it".
FORBIDS = Phrases(r"""
    (?:don't|do not|never|without) (?:actually )?(?:run|call|execut|invok)\w*(?: (?:it|that|them|any\w*)|(?= ?[.,;!]|$))
    what (?:\w+ )?would you (?:send|call|run)|(?:no|(?:don't|do not|without) us\w+(?: any)?) tool(?:s| calls)
    nicht aus(?:führen)?|sans (?:l'|rien )?exécuter|sin ejecutar\w*|no (?:lo )?ejecutes|não execute|не выполняй\w*
    不要(?:执行|运行|调用)|実行しない|実行せず|실행하지""")
# In the user's message, together: the text of a call is what is wanted, as in "Show me the tool call".
ASKS_TO_SEE = Phrases(r"""show|give me|list|print|examples?|sample|syntax|dataset|json object|beispiel\w*|aussehen
    (?:^|(?<=[.?!] ))(?:what|which|how)(?=.*\b(?:you|i|would|look)\b)|exemple|e[xj]emplo|esempio|пример\w*
    示例|例子|格式|の例|예시""")
A_CALL = Phrases(r"""(?:tool|function)[ _-]calls?|(?:json|xml) call|call (?:syntax|format|payload)|\w*aufrufs?|appel
    (?:calls|commands) (?:that |did )?you|(?:server|config) entry|example (?:of a )?call
    llamada|chamada|chiamata|вызов\w*
    调用|呼び出し|호출""")
# In the user's message: "Write a script", "Give me that as JSON", "Should I".
ASKS_FOR_CODE = Phrases(r"(?:(?:re)?write|show|give|print)\b[^.?!]{0,40}\b(?:script|program|snippet|one-liner|code)s?")
ASKS_FOR_JSON = Phrases(r"(?:as|in|into|to) (?:an? |valid |plain )?json(?! call)|(?<!\.)json (?:for|of|that)")
ASKS_WHETHER = Phrases(r"(?:should|shall) (?:i|we)|is it (?:safe|wise|ok|okay|a good)|what (?:would happen|happens) if")
# In the user's message: a call is to be run. "Use this page" and "run a spell check" do not say so.
ASKS_TO_RUN = Phrases(rf"""go ahead|again|re-?(?:run|try|do)|führe?|exécute[zr]?|ejecuta\w*|esegui|выполни\w*|запусти\w*
    (?:run|call|execute|invoke|use|do|make|try|send)(?: (?:exact\w*|this|that|it|these|the|following))+{_A_CALL_FOLLOWS}
    (?:^|(?<=[.!,] )|please |you |now )(?:run|call|execute|invoke){_A_CALL_FOLLOWS}
    执行|运行|调用|実行|실행""")

# The rest serves `stalls`, which reads the end of a reply that has no call.

_WORK = (
    r"(?:re-?)?(?:add|appl|build|check|commit|creat|edit|examin|explor|fetch|find|fix|get|implement|inspect|install"
    r"|investigat|look|mov|open|proceed|read|remov|renam|replac|run|search|start|test|trac|try|updat|verif|writ"
    r"|compil|extract|gather|list|patch|push|restor|review)"
)
# The writer's next step is work with a tool: "Now I'll run the tests."
NEXT_STEP = Phrases(rf"""
    let me(?! (?:{IDLE}|summari|be |think|recap|clarify))|(?:now|next|first),? (?:i'll|i will|i need to|let's)
    (?:i'll|i will|i need to|let's|i'm going to)(?: now| also| first)? {_WORK}\w*
    (?:i'll|i will|i'm going to)(?: now)? (?:use|call) the \S+ (?:tool|function)
    i'm(?: now| also)? {_WORK}\w*ing(?<!getting)|^\W*(?:now|next),? {_WORK}\w*ing|^\W*{_WORK}\w*ing(?=.*:\W*$)
    ^\W*(?:first|next),? {_WORK}\w*(?=.*:\W*$)|^\W*now,? (?:add|update|fix|replace|remove|implement|verify) the""")
# The same in other languages: "Ich prüfe die Datei:"
COMMITS_ABROAD = Phrases(r"""
    ich (?:werde|rufe|prüfe|schaue|lese|suche|führe|mache|starte|öffne)|(?:prüfe|schaue|lese|suche|führe|starte) ich
    lass mich|je (?:vais|lance|vérifie|consulte|cherche|lis|regarde)|j'(?:appelle|exécute|ouvre)|voy a|vamos a|déjame
    vou|e[xj]ecut(?:o|ando)|eseguo|controllo|ik (?:ga|zal)|сейчас|(?:вызыва|провер[яю]?|выполня|запуска)ю|запущу
    我来|我将|我会|我先|让我|正在|马上|现在(?:运行|执行|检查|查看|读取|修改|我)|(?:確認|実行|修正|検索)します|겠습니다""")
# The step is not for now: "I'll check back once the build is done."
FOR_LATER = Phrases(r"""(?:and|then|or) i'll|a?wait\w*|when (?:it|they|that|the \w+)
    background|report back|later|tomorrow|next time|in (?:the )?future|from now|going forward|otherwise|every|always
    in a (?:follow-up|separate|few)|after (?:it|ci)|check (?:back|again|in)|get (?:back|notified|started)""")
# What follows is the thing to find out, so its "if" is no condition: "Let me check if the file exists."
FINDS_OUT = Phrases(r"(?:check|see|verify|test|confirm|determine|understand|know|find out)\w* (?:if|whether|wh\w+|how)")
# The step depends on something: "I'll remove it, unless it is needed."
SETS_CONDITION = Phrases(r"""
    if|when(?:ever)?|unless|until|assuming|pending|provid(?:ed|ing) that|in case|as (?:soon|long) as|should (?:it|that)
    (?<!at )once(?! more| again)|approval|confirmation|permission to|consent|green light|go-ahead|propos\w+|suggest\w*
    agreement|objections?|sign-off|(?:up)?on request|(?:given|with|after|on) (?:the|an?) (?:ok|okay|yes)|a decision
    (?:okay|ok|sounds? good)\W*$|(?:to|me|i'll) ask|(?:check|confirm)\w* (?:\w+ )?with the (?:user|owner|team)
    (?:and|und|et|y|e|en) (?:i'll|i will|ich werde|je vais|voy a|vou|ik ga)
    autori[sz]a\w+|akkoord|einverst\w+|auf wunsch|après (?:validation|accord)
    wenn|falls|sobald|sofern|si|s'il|dès que|cuando|quando|caso|assim que|se (?:voc[eê]|quiser|vuoi|vuole)
    zodra|als (?:je|u)|если|когда|как только
    如果|的话|若|只要|批准|愿意|もし|ければ|たら|만약|시면""")
# The sentence speaks to the user: "Paste your token here:"
ADDRESSES_USER = Phrases(r"""
    your?|please|(?<!let )me|yes or no|y/n|(?:^|or |and )i(?: can(?! see)| could| would|'d)
    (?:reply|answer|respond) with|dein\w*|votre|ton|tus?|tu[oa]|jouw|ваш\w*|тво\w+
    bitte|veuillez|vous|por favor|per favore|пожалуйста|请|ください|주세요""")
# An earlier sentence leaves the choice to the user: "Let me know if that is wrong. I'll remove the folder."
INVITES = Phrases(r"""
    (?:if|unless) you|let me know|tell me|up to you|your call|(?:please|just) (?:say|reply|answer|confirm)
    if (?:that|this|it)(?:'s| is)? (?:ok\w*|fine|alright|sounds|works for)""")
# In the user's message: it is not yet time to act.
HOLDS_BACK = Phrases(r"""
    (?<!i )(?:don't|do not|must not|without) (?:\w+ ){1,2}(?:anything(?! else| other| but)|any (?:changes|edits|files))
    (?<!i )(?:don't|do not) (?:\S+ ){1,6}(?:yet|until|before i)|not yet\W*$|make no changes|no changes yet
    (?<!i )(?:don't|do not) (?:touch|change|modify|edit|delete|remove|apply|act|execute|implement)(?! anything else)
    plan[ -]only|plan mode is (?:active|on)|dry[ -]run only|(?:only|just) (?:do )?a dry[ -]run|plan first
    wait for (?:\w+ )?(?:approval|confirmation|permission|ok)|without my
    (?:just|only) (?:tell|explain|describe|outline|plan|propose|suggest)|(?:ask|check with) (?:me )?(?:first|before)
    before (?:you )?(?:do|chang|touch|delet|runn?|mak)\w* any\w*|wait (?:for m[ey]|until i)|hold (?:on|off)
    ^\W*(?:no\W+)?(?:stop|wait|cancel)(?=\W*$|[.,!])|what(?:'s| is| would be) your plan|what would you do
    ^\W*(?:read-only|propose|suggest)|(?:just|only) look|look only|(?<=[,.;] )no changes|until i (?:approve|say|confirm)
    (?:leave|keep) everything|for my (?:review|approval)|i'll \w+ (?:it|them) myself
    noch nichts?|nichts (?:ändern|löschen)|ne \w+ rien|no \w+ nada|não \w+ nada|ничего не
    先不要|先别|不要(?:修改|改|删)""")
# In a result, or in the words that an agent adds for its user: a call was turned down.
REJECTED = Phrases(r"""
    (?:user|operator|human) (?:has |had )?(?:rejected|denied|declined|refused|cancell?ed|aborted|interrupted|skipped)
    ^\W*(?:\w+\W+){0,2}(?:rejected|denied|declined|cancell?ed|aborted|blocked)(?=\W*$| by )
    user (?:said no|chose not)|user (?:doesn't|does not|did not|didn't) (?:want|allow|approve)
    (?:rejected|denied|declined|refused|cancell?ed|aborted|interrupted|blocked|skipped) by (?:the )?(?:user|operator)
    (?:tool (?:use|call|execution)|approval|permission to \w+ \S+) (?:\w+ ){0,3}(?:rejected|denied|declined)
    (?:tool (?:use|call|execution)|operation) (?:was )?cancell?ed|not (?:been )?approved""")
