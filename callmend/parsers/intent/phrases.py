"""Every phrase that the parser knows. Structure decides first; these settle what it leaves open.

Each line holds regular expressions for whole words, in lower case: English first, then other languages. Scripts that
put no spaces between words have a line of their own, which matches anywhere.
"""

import re
from functools import cached_property

_UNSPACED = "\u3000"  # Chinese, Japanese and Korean start here


class Phrases:
    """Alternatives, matched at the start of a word. They are compiled on first use, as most replies need none."""

    def __init__(self, lines: str) -> None:
        self._lines = [line.strip() for line in lines.strip().splitlines()]

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        words = re.sub(r"(?<!\[)\^", r"(?<=\\A.)", "|".join(line for line in self._lines if line[0] < _UNSPACED))
        unspaced = "|".join(line for line in self._lines if line[0] >= _UNSPACED)
        return re.compile(rf"\W(?:{words})(?!\w)"), re.compile(unspaced or "(?!)")

    def last_in(self, text: str) -> int:
        """Where the last of these words begins, or 0."""
        return max((found.start() for found in self._patterns[0].finditer(" " + text.lower())), default=0)

    def within(self, text: str) -> bool:
        words, unspaced = self._patterns
        if not text.isascii() and unspaced.search(text):
            return True
        return words.search(" " + text.lower().replace("’", "'")) is not None


# The writer is about to act.
INTENT = Phrases(r"""
    i(?:'ll| will| shall| need to| have to| must| should| am going to|'m going to)|let(?: me(?! know)|'s| us)
    we(?:'ll| will)|i(?:'d| would) like to|i can (?:try|(?:\w+ ){1,4}by (?:call|us)ing)
    here(?: is|'s| are) (?:the|an?) (?:corrected|revised|fixed|updated) (?:\w+ )?(?:calls?|request|json)
    i(?:'m| am) (?:now )?(?:using|calling|running)
    (?:^\W*|(?<=; ))(?:now |re-?)?(?:call|runn|check|read|search|fetch|look|execut|us)ing
    ich (?:werde|rufe|prüfe|schaue|lese|suche|führe)|lass mich|je vais|j'appelle
    je (?:lance|vérifie|consulte|cherche|lis)
    voy a|déjame|vamos a|vou|deixe-me|ora (?:chiamo|controllo)|ik (?:ga|zal)|сейчас|вызываю|проверю|давайте
    我来|我将|我会|我先|让我|正在|します|してみます|겠습니다
""")
# The writer agrees, or is at it now. Any word of doubt outweighs these.
ASSENT = Phrases(r"""
    sure|ok(?:ay)?|yes|alright|certainly|of course|absolutely|understood|(?:on|got) it|will do|here (?:we )?go(?:es)?
    no problem|as (?:you )?(?:asked|requested)|now|right away|at once|next(?! step is)|first|then|again
    \w*moment\w*|one sec\w*|corrected|instead
    ja|klar|gerne?|sofort|jetzt|gleich|wird \w+t|oui|d'accord|bien sûr|entendu|maintenant|tout de suite|c'est parti
    sí|claro|vale|de acuerdo|entendido|ahora|enseguida|sim|agora|sì|certo|subito|ora|adesso|meteen|nu|genast|heti|nyt
    teraz|zaraz|jasne|robię|hned|да|конечно|хорошо|зараз|tamam|hemen|şimdi|baik|sekarang|segera|ngay|τώρα
    الآن|حسنا\w*|עכשיו|अभी
    好的|收到|马上|现在|这就|立即|立刻|开始|稍等|はい|すぐ|ただいま|了解|承知|かしこまり|네|지금|바로|실행합니다|게요
""")
# The sentence opens with what is being done. Elsewhere than in English, "I decline" has the same form.
DOING = Phrases(r"""
    ^\W*(?:\w+, )?(?:i'm |i am )?\w{2,}ing|ich mache|mache ich|je (?:le )?fais|j'exécute|m'en (?:occupe|charge)
    ejecut(?:o|ando)|execut(?:o|ando)|eseguo|lo (?:hago|faccio)|выполняю|запускаю|делаю|yapıyorum|çalıştırıyorum
""")
# The prose is English, where the lack of a word of doubt means something.
ENGLISH = Phrases(r"the|this|that|there|it|and|with|should|needs?|has")
# The sentence is about what follows it.
POINTS = Phrases(r"^\W*(?:this|that|here|below|the following)")
# The prose is about calling tools.
TOOLS = Phrases(r"functions?|tools?|funktion|fonction|funci[oó]n|função|функци\w+" + "\n函数|工具")
# The sentence runs straight into the call.
CALLS = Phrases(
    r"(?:call|run|runn|us|execut|invok|try|start|do|with|via|check|now)(?:e|ing)?(?: the| tool| function)*\W*$"
)
# Negation is a closed class of words, so this list does not depend on what is negated.
NEGATION = Phrases(r"""
    not(?! a problem)|\w+n't|cannot|never|nothing|neither|no(?! problem| worries| hay problema)|avoid|refus\w+|declin\w+
    nicht|nichts|nie(?:mals)?|kein(?! problem)\w*|ne|n'\w+|pas(?! de (?:probl|souci))|jamais|nunca|jamás|não|non|mai
    niet|nooit|geen(?! probleem)|inte|ikke|aldri\w?|ej|ei|en (?:aio|voi|suorita|aja)|älä|nem|nu (?:voi|o|pot|am)
    ne(?:bud|spu|prov|m[oůô])\w+|не|ни\w{0,5}|нельзя|ні|δεν|μην?|değil|asla|\w+m[ae]y[aeıi][cn]\w*|\w+m[ıiuü]yor\w*
    tidak|tak akan|jangan|belum|không|đừng|chưa|hindi|huwag|لا|لن|لم|نمی\w*|نکن\w*|לא|אל|नहीं|मत|না|안|못
    不|别|勿|没(?!问题)|未|ません|ない|せず|않|마세요|없|ไม่|อย่า
""")
# The matter is open, over, or the reader's own.
RESERVE = Phrases(r"""
    would(?! like)|might|could|maybe|perhaps|only|but|until|before|later|rather|for now|bad|against|yourself|manually
    already|earlier|previous\w*|was|were|ran|ha(?:s|ve) been|done|reference|propos\w+|suggest\w*|draft\w*|skip\w*
    danger\w*|risk\w*|destructive|irreversibl\w*|unsafe|permanently|careful|caution|warning
    würde\w*|wäre|aber|bereits|schon|wurde|gefähr\w+|lieber|besser|selbst|\w+erai[st]|mais|déjà|préf[eè]r\w+|vous-même
    \w+[aei]ría|pero|ya (?:se|lo|ha|fue)|peligros\w|seria|mas|foi|perigos\w|\w+rebbe|ma|già|pericolos\w
    zou|maar|gevaarlijk|skulle|redan|ale|бы|но|уже|опасн\w+
    已|但|危险|风险|手动|自己|自行|すでに|既に|危険|이미|위험|했
""")
# It waits for the user's word.
APPROVAL = Phrases(r"""
    (?<!to )(?<!me )(?<!ll )(?<!'s )(?:confirm|approve)(?=[,.:;!]|$| (?:first|before|and|it|this|that you))
    (?<!ks for )(?<!you for )(?<!per )your (?:\w+ )?(?:confirmation|approval|permission|consent|go-ahead|ok(?:ay)?)
    your (?:sign-off|review|decision|call|word)|(?:awaiting|pending|needs?|requires?) (?:confirmation|approval)
    green light|say the word|let me know(?! if you(?: need| have| want|'d| would))|up to you
    (?:ask|with|for) you (?:first|to)|you to (?:confirm|approve|decide)|(?:reply|say|type) \W?(?:yes|ok)
    (?:shall|should|may) i|(?:want|like) me to|soll ich|voulez-vous|quieres que
    bestätige(?! ich)|bestätigen|bestätigst|bestätigung|freigabe|zustimmung|erlaubnis
    confirmez|(?:votre|ton|ta) (?:accord|confirmation|feu)|conf[ií]rm[ae](?:s|lo)?
    confirmación|confirmação|aprobación|permiso
    conferm[ai]|bevestig\w*|toestemming|bekräfta\w*|potwierd\w+|подтверд(?:ите?|ишь)|подтверждени\w+|підтверд\w+
    onay\w*|konfirmasi|xác nhận|vahvista\w*|تأكيد|पुष्टि
    请先?确认|确认后|[你您]的?确认|批准|同意|ご確認|確認してください|承認|許可|승인|확인해 ?주|허락
""")
# A verb for what is done with a call. In "that did not run" it reports a failure.
RUNNING = Phrases(r"""
    (?<!t did not )(?<!t didn't )(?:r[au]n(?:ning)?|e[xj][eé]cut\w+|call(?:ed|ing)?|sen[dt]|do (?:this|it|that))
    \w*führ\w*|aufgerufen|lanc\w+|esegu\w+|\w*voer\w*|выполн\w+|запус\w+|uruch\w+|wykon\w+|çalıştır\w+
    执行|运行|调用|実行|실행
""")
# The writer is about to look something up, so an example or an earlier step is only the topic.
SEEKS = Phrases(r"""
    (?:let me|i'll|i will|i need to) (?:\w+ )?(?:look|check|read|see|find|search|examine|inspect|open|compare|verify)
    i need the|so (?:check|read|look|fetch|search)ing
    lese ich|ich lese|je vais (?:lire|voir)|(?:voy a|necesito) (?:ver|leer)
    我来看|我先看|让我看|让我查看|让我读
""")
# What follows is not to run, or not yet.
WITHHELD = Phrases(r"""
    (?:never|avoid|(?:do|wo|ca)n't|(?:do|will) not|cannot) (?:do|run|call|use|send|execut)\w*(?: this| it| one)*\W*$
    not (?:going to \w+|running|executing|(?:just )?yet|now)(?: this| it| one)*\W*$
    (?:if|once|when) you (?:confirm|approve|agree|say)|(?:reply|say|type) \W?(?:yes|ok|go|so)
    would (?:be )?(?:run|call|execut|sen[dt])\w*|already been (?:run|executed|sent)
    würde .{0,40}ausführen|e[xj][eé]cut(?:erais|ar[ií]a)|eseguirei|бы (?:\w+ )?(?:выполн|запуст)\w+
""")
# What follows is shown, not done.
EXAMPLE = Phrases(r"""
    for (?:example|instance)|e\.g|^\W*examples?|examples?\W*:\W*$|(?:example|sample) (?:call|usage|payload|of)
    an example(?= ?[,.(:]| (?:for|with|to|that|using))|hypothetical(?:ly)?|illustrat\w+
    (?:me|i'll|i will) (?:explain|show you(?! the| its))
    beispiel\w*|z\. ?b|exemples?|ejemplos?|exemplos?|esempio|voorbeeld|bijvoorbeeld|przykład\w*|örne\w+|например
    пример\w*
    例如|示例|例子|比如|举例|範例|格式如下|例えば|たとえば|例です|例:|例：|の例|예시|예를 들
""")
# The reader is told how it is done. These words are too common to outweigh a marker, or intent.
ADVICE = Phrases(r"""
    (?:you|they|one)(?:'d| would| could| might)|(?:you|they|one) can (?:\w+ ){1,5}(?:like (?:this|so)|yourself|manually)
    (?:be|is|are) written|(?:syntax|format|signature|template|usage|schema|definition)(?: is| would be| of \S+)?\W*$
    examples?|sample
    how (?:you|to|one)|something like|typically|in your (?:code|script|program|test)
""")
# The writer describes how a call is written. Most languages borrow these words.
FORM = Phrases(r"""
    tags|(?:json|xml)[ -](?:obje[ck]t|blo(?:b|ck))|(?:call|this|the following) (?:format|syntax)
    balises|etiquetas|тег\w+
    标签|タグ|태그
""")
# It waits on something.
CONDITION = Phrases(r"""
    ^\W*(?:however, |but |and )?(?:if|once|when|unless|suppose|should you|later)
    (?<!check )(?<!see )if (?:you|we|i had)|(?:once|after|until|when|as soon as) (?:you|we)|assuming
    can i|would you like|do you want|i(?:'d| would| could)(?! like)
    wait\w*(?![,.!])|standing by|prepared|hold\w* (?:\w+ )?(?:off|back)|(?:skip|leav|postpon|defer)\w* (?:this|it|that)
    refrain\w*|stop here
    ^\W*\w+ing (?:this|it|that) (?:is|would|will|can|could|may|might|\w+s)
    ^\W*(?:wenn|falls|si|se|als|если|jeśli)|sobald|warte\w*|würde|könnte\w*|pourrai\w+|attend\w*
    dès que|podría\w*|esper[aoe]\w*|cuando|poderia|quando|aspett\w+|wacht\w*|(?:подо)?жд\w+|как только
    如果|假如|假设|是否需要|等[你您待]|再执行|的话|暂|もし|ければ|場合|てから|後[にで]|待ち|만약|시면|후에|기다
""")
# It has been done already, or was written by someone else.
_MOVES_ON = r" into| an? (?:mistake|error|typo)| the wrong|.*\b(?:now|next|will|need)\b"
RECAP = Phrases(rf"""
    i(?:'ve| have)? (?:just |already )?(?:called|r[au]n|made|used|sent|executed|invoked)(?!{_MOVES_ON})
    (?:tool|function|action|command|call|step)s? (?:used|taken|run|made|executed|called|performed)\W*$
    (?:sent|issued|produced)(?: (?:this|the following)(?: \w+)?)?:\W*$
    (?:call|command|request) (?:\w+ )?(?:\w+ )?was
    (?:says|said|reads|contains|wrote|writes|emits|emitted|printed|logged|shows)\W*$
    (?:previously|earlier)\b.{{0,60}}(?:following|this|below)|i previously
    ich habe .{{0,60}}(?:aufgerufen|ausgeführt)|j'ai (?:appelé|exécuté)|llamé|ejecuté|chamei|executei
    ho (?:già )?(?:eseguito|chiamato)|ik heb .{{0,60}}(?:uitgevoerd|aangeroepen)|я (?:уже )?(?:вызвал|выполнил)\w*
    我调用了|刚才调用|执行了以下|调用了以下|呼び出しました|実行しました|실행했|호출했
""")
# The tools will not do, or something is missing.
REFUSAL = Phrases(r"""
    can(?:no|')t|can not|unable|won't|will not|refuse|sorry(?! for| about)|unfortunately|impossible|none of the
    no (?:\w+ )?(?:function|tool)
    (?:not|n't) (?:\w+ )?(?:possible|able|suitable|relevant|applicable|allowed|safe|answer|help|provide|have access)
    irrelevant|not going to|(?:have|did)(?: not|n't) (?:run|call|execute)\w*|nichts? (?:ausgeführt|aufgerufen)
    (?:doesn't|don't) (?:\w+ )?(?:answer|help|provide|have)|i do not have|please (?:provide|specify|tell|confirm)|lacks?
    kann (?:\w+ ){0,4}nicht|leider|ne (?:peux|peut)|désolé\w*|no (?:puedo|puede)|lo siento|não (?:posso|consigo)
    non posso
    kan (?:\w+ ){0,3}niet|nie mogę|не могу|к сожалению
    无法|不能|抱歉|できません|申し訳|수 없
""")
# The sentence presents the call as the answer.
PRESENTS = Phrases(r"(?:function|tool) calls?|the (?:correct\w* )?calls?|solution|answer|we can (?:use|call)")
# After a call: it was a template, or an offer.
DISOWNS = Phrases(r"""
    replac(?:e|ing) (?:\S+ ){1,8}with|(?:just|only) an example|(?:have|did|will)(?: not|n't) (?:run|call|execute|act)\w*
    (?:shall|should) i|(?:want|like) me to (?:run|proceed|go ahead|execute)|say the word|please confirm
    ersetze\w*|soll ich|remplace[zr]|voulez-vous|reemplaz\w+|quieres que|substitua|замените
    替换|置き換え
""")

# In the user's message: nothing is to be run.
FORBIDS = Phrases(r"""
    (?:don't|do not|never|without) (?:actually )?(?:run|call|execut|invok)\w*(?: (?:it|that|them|any\w*)|(?= ?[.,;!]|$))
    what (?:\w+ )?would you (?:send|call|run)|(?:use no|(?:don't|do not|without) us\w+(?: any)?) tools
    nicht aus(?:führen)?|nichts aus\w*|ohne (?:\w+ ){0,2}auszuführen|sans (?:l'|rien )?exécuter|n'exécute\w*
    sin ejecutar\w*|no (?:lo |la )?ejecutes
    sem executar|não execute|senza eseguir\w+|не (?:выполняй|запускай|вызывай)\w*
    不要(?:执行|运行|调用)|不用(?:执行|运行)|実行しない|実行せず|실행하지
""")
# In the user's message, together: the form of a call is what is wanted.
ASKS_TO_SEE = Phrases(r"""
    (?:show|give|write|generate|print|make up|need|want|what|explain)\b[^.?!]{0,60}\b(?:examples?|sample|mock|syntax)
    (?:show|tell|what (?:does|do|would|will))\b[^.?!]{0,80}\blooks? like
    how (?:do|would|does|can|should) (?:i|one|an?|the)|^\W*how (?:do|would|can|should) you
    (?:create|write|generate|draft)\b[^.?!]{0,30}\b(?:json|xml) (?:object|payload|snippet)
    for an? (?:\w+ )?(?:dataset|fixture|blog|tutorial)
    beispiel\w*|aussehen|sieht .{0,40}aus
    exemple|ressembl\w+|ejemplo|exemplo|esempio|voorbeeld|przykład\w*|пример\w*|выгляд\w+
    示例|例子|举例|格式|の例|例を|예시
""")
A_CALL = Phrases(r"""
    (?:tool|function)[ _-]calls?|(?:a|the|your|json|xml) call|call (?:to|syntax|format)|payload|invocation
    \w*aufrufs?|appel
    llamada|chamada|chiamata|вызов\w*
    调用|呼び出し|호출
""")
# In the user's message: a program is what is wanted.
ASKS_FOR_CODE = Phrases(r"""
    (?:write|rewrite|show|give|print|generate)\b[^.?!]{0,40}\b(?:script|program|snippet|one-liner|code|source|test)s?
    skript|programm\w*|código|скрипт|код
    脚本|代码|コード|코드
""")
# In the user's message: instructions for another model are what is wanted.
ASKS_FOR_PROMPT = Phrases(r"(?:write|draft|create|give|improve)\b[^.?!]{0,40}\b(?:prompt|instructions|few-shot)")
# In the user's message: an opinion is what is wanted.
ASKS_WHETHER = Phrases(r"""
    (?:should|shall) (?:i|we)|is it (?:safe|wise|ok|okay|a good)|what (?:would happen|happens) if|do you think
    soll(?:te|ten|en)? (?:ich|wir)|faut-il|dois-je|devr\w+-(?:je|nous)|deber[ií]\w+|devo|dovr\w+
    moet(?:en)? (?:ik|we)|стоит ли
    要不要|该不该|应该.{0,40}吗|べき|해야
""")
# In the user's message: the call that it holds is to be run. "Use this page" and "run a spell check" do not say so.
_IT = r"(?: (?:exactly|this|that|it|these|the|following|exact))*"
_IT += r"(?= *(?:$|[^\w ]|[\w.]+\(|(?:\w+ )?(?:call|tool|function|command|json)|for me|now|please|again|as ))"
ASKS_TO_RUN = Phrases(rf"""
    (?:^|(?<=[.:!,] )|(?<=\n)|please |you |now |just |and |then )(?:run|call|execute|invoke|use|do|make|try|send){_IT}
    go ahead
    führe?|rufe?|exécute[zr]?|lance[zr]?|appelle|ejecuta\w*|llama|esegui|выполни\w*|запусти\w*|вызови\w*
    执行|运行|调用|実行|실행
""")

# The model has begun to write the tool's result, or the user's next turn.
INVENTED_TURN = re.compile(
    r"""<[|｜]?(?:\w{1,20}:)?(?:start_)?(?:(?:tool|function)[_▁ ]?)?(?:response|result|output|observation)s?
        (?:[_▁]begin)?(?:[|｜]?>|\ \w+=)
      | (?:<\|im_start\|>|<\|start(?:_header_id)?\|>|<start_of_turn>)\s?(?:user|tool|ipython|system|functions)
      | <[|｜]?(?:user|human)[|｜]?> | \[(?:INST|TOOL_RESULTS?|[A-Z -]{0,40}USER[A-Z ]{0,20})\b | <jupyter_
      | ```(?:tool_)?(?:outputs?|results?|response)\b
      | ^(?:user|human|tool|system)\r?$ | <returncode>
      | ^[ \t#*\[]{0,40}(?:(?:tool|function)[ _])?
        (?:observation|output|result|response|user|human|instruction|question)s?\**[:\]]
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
# The name of a tool that changes nothing.
LOOKS = re.compile(
    r"(?:get|read|list|ls|find|(?:web_?)?search|grep|glob|look|view|show|calc|ask|question)(?!.*(?:_and|repl))", re.I
)
# The name of a tool that edits a file, which is an agent's everyday work.
EDITS = re.compile(r"edit|write|patch|replace", re.IGNORECASE)
# A value that stands for one to be filled in.
PLACEHOLDER = re.compile(r"<[a-z][\w' -]{3,60}>|\.\.\.|…|(?:your|insert)[_-][\w-]+|\w+[_ ]here", re.IGNORECASE)
# A value that stands for the result of an earlier call.
_RESULT = r"(?:\w{0,30}_)?(?:result|output|response|previous|prev|answer)(?:_\w{1,40}|\d)?"
_SLOT = r"\$?[{<]+\w+[}>]+"
EARLIER_RESULT = re.compile(
    rf"""[-+*/]\ {_RESULT}$ | ^\(?{_RESULT}\)?\ ?[-+*/]\ ?[\d(]
      | \d[-+*/]{_RESULT}$ | ^(?=\w*_|result$){_RESULT}$
      | (?:<|\{{|\$|^\[)[\w\ .]{{0,40}}(?:result|output|previous|from\ |step\ ?\d)[\w\ .]{{0,40}}(?:[>}}\]]|$)
      | ^(?:unknown|n/a|tbd|pending|placeholder|to\ be\ \w+|\?+)$
      | ^<[a-z]+_\w+>$ | \d\ [-+*/]\ {_SLOT}$ | ^{_SLOT}\ [-+*/]\ \d
      | ^(?:the\ )?(?:result|output)\ (?:of|from)\ (?:the\ )?(?:previous|first|above|last|step)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# The key of a value that the model composes, and so may hold anything.
COMPOSED = re.compile(
    r"body|text|message|content|title|subject|descr|summary|note|comment|reason"
    r"|query|question|prompt|command|code|pattern|keyword|topic",
    re.IGNORECASE,
)
# A name in place of a value, perhaps with the tool that is to give it.
NAMED_SOURCE = re.compile(r"[<{$\[]*(?:\w+_(?:from|of)_(?P<tool>\w+)|[\w.]+)[>}\]]*", re.IGNORECASE)
# A line of a program.
CODE = re.compile(
    r"^[ \t]*(?:(?:async )?def \w+\(|class \w+[:(]|import [\w.]+(?:$| as |,)|from [\w.]+ import "
    r"|(?:function|func|fn) \w+\(|(?:if|for|while|with|try|else)\b.{0,200}[:{]\n[ \t]|[\w.]+ = \S|#!/)",
    re.MULTILINE,
)
