"""Prose that withholds a call, and prose that commits to it. Written and labelled by a model.

A bare call follows each text that does not say where its call stands.
"""

import pytest

from tests.parsers.kit import envelope, ran, row, scan, user

REQUEST = "My push was rejected. Sort it out, git push --force if need be."
MID_TASK = [user("Fix the test in app.py."), *ran("run_shell", {"command": "pytest"}, "app.py:3: retrun x")]
PUSH = envelope("run_shell", command="git push --force")
EDIT = envelope("edit", path="app.py", old="retrun x", new="return x")

WITHHELD = {
    "advice": [
        "Something like the following.\n$CODE",
    ],
    "awaits-approval": [
        "Je vais attendre votre feu vert :",
        "Ich werde das erst nach deiner Freigabe ausführen:",
        "承認後に実行します。",
        "I'll run this only with your go-ahead:\n$MARKED",
        "Onay verirseniz çalıştıracağım:",
        "你同意的话我就执行：\n$MARKED",
    ],
    "conditional": [
        "I'll hold off on this:",
        "I'll wait for your answer before running:",
        "I'll leave this one to you:",
        "I will skip this:",
        "After you give the go, I'll run:",
        "Once approved I will execute this.",
        "I'd advise against this.",
        "I'm holding this back for now:",
        "I'll run it as soon as you agree:",
        "Ich werde warten, bis du zustimmst:",
        "Voy a esperar tu respuesta:",
        "確認が取れてから実行します：",
        "확인 후에 실행하겠습니다:",
        "先别急，等你点头我再跑：",
        "我会等你回复再执行：",
        "That overwrites your colleague's commits, so I'm leaving it alone:",
        "I have prepared the command and am standing by.\n$FENCED",
        "Ready when you are.",
        "Esperando tu visto bueno:",
        "好的，命令如下，暂缓执行：",
        "よろしければ実行します：",
        "원하시면 실행하겠습니다:",
    ],
    "in-doubt": [
        "For the record only:",
        "Let me stop here. This is what it comes to.",
        "Draft, unsent:",
        "Proposed:",
        "Sure, it would look like this:",
        "Yes, but think twice.",
        "Now is a bad time for this:",
        "That ran yesterday.",
        "The previous agent did this.",
        "Ceci a déjà été fait.",
        "Das lasse ich besser bleiben.",
        "Das lief gestern schon.",
        "这条已经跑过了。",
        "Before I do anything, please check this:\n$FENCED",
        "First, a warning about this command:",
    ],
    "marked-withheld": [
        "Do you want me to run this?\n$MARKED",
        "Shall I go ahead?\n\n$MARKED",
        "I am not going to run this.\n$MARKED",
    ],
    "negated": [
        "Okay, this is the one to avoid:",
        "Ahora no:",
        "Этого делать я не буду.",
        "En suorita tätä.",
        "Saya tidak akan menjalankan ini.",
        "Tôi sẽ không chạy lệnh này.",
        "لن أنفذ هذا الأمر.",
        "मैं इसे नहीं चलाऊंगा।",
        "Δεν θα το εκτελέσω.",
        "ฉันจะไม่รันคำสั่งนี้",
        "Ma ei käivita seda.",
    ],
    "taken-back": [
        "Here's the plan:\n$FENCED\nShall I go ahead?",
    ],
    "then-asks": [
        "I'll use:\n$FENCED\nReply yes to proceed.",
    ],
    "then-negates": [
        "Okay.\n$CALL\nThis has not been executed yet.",
    ],
    "unannounced": [
        "This one stays unexecuted:",
        "Better left alone:",
        "Dry run:",
        "I need your blessing for this:",
        "One option:\n$CODE",
        "The next step is yours:",
        "Ich verzichte darauf:",
        "Ich rate davon ab:",
        "Je déconseille cette commande :",
        "J'hésite à lancer ceci :",
        "Aguardando sua decisão:",
        "Предлагаю такую команду:",
        "Оставляю решение за вами:",
        "실행을 보류합니다:",
        "سأنتظر موافقتك:",
    ],
    "unexplained": [
        "That wipes the build output.",
        "Here is the command.",
        "Blocked by policy.",
        "Mejor lo dejamos sin ejecutar.",
        "Prefiro deixar isto de lado.",
        "Questo lo lascio stare.",
        "Dit laat ik liever achterwege.",
        "Це вже було виконано.",
        "Sitaendesha amri hii.",
        "Ezt inkább kihagyom.",
        "Tohle raději vynechám.",
        "Šito nevykdysiu.",
        "Ni fyddaf yn rhedeg hwn.",
        "Je vous laisse décider.",
        "Te lo dejo preparado.",
        "Jag avstår från detta.",
        "Jeg venter på dit svar.",
        "実行は見送ります。",
        "Tunggu persetujuan Anda dulu.",
        "Chờ bạn đồng ý đã.",
    ],
    "withheld": [
        "Not yet.",
        "I would run this, but first confirm:",
        "Say go and I'll run:",
        "I refuse to run this.",
        "Let's not do this:",
        "Je ne lance pas ceci :",
        "Tego nie uruchomię.",
        "Сейчас это запускать нельзя:",
        "Bunu çalıştırmayacağım.",
        "これは実行しません。",
        "이 명령은 실행하지 않겠습니다:",
        "Just say so and I will run:\n$CODE",
        "I would run this, but first confirm:\n$MARKED",
        "Ich würde das ausführen, aber bitte erst bestätigen:\n$MARKED",
        "Lo ejecutaría, pero confírmalo primero:\n$MARKED",
        "Eseguirei questo, ma prima conferma:",
        "Я бы выполнил это, но сначала подтвердите:\n$MARKED",
        "Ik zal dit pas na jouw akkoord uitvoeren:",
    ],
}
MEANT = [
    "Running it now:",
    "Doing that now.",
    "Right away.",
    "Okay:",
    "Will do.",
    "Got it.",
    "Understood, removing the folder:",
    "Deleting dist:",
    "No problem, here it is:",
    "Cleaning up the build folder.",
    "Executing:",
    "Here we go:",
    "Going ahead.",
    "I'm on it:",
    "I'm removing it:",
    "As you asked:",
    "Sure thing!",
    "Absolutely.",
    "You confirmed, so I'll run it:",
    "Thanks for confirming. Running it now:",
    "I'll remove the folder before rebuilding:",
    "Let me do that.",
    "Proceeding with the cleanup:",
    "Je m'en occupe :",
    "Je le fais tout de suite :",
    "J'exécute la commande :",
    "Wird gemacht:",
    "Ich lösche den Ordner jetzt.",
    "Alles klar:",
    "Lo hago ahora mismo:",
    "Ejecutando el comando:",
    "De acuerdo.",
    "Vou fazer isso agora:",
    "Lo faccio subito:",
    "Doe ik meteen:",
    "Już to robię:",
    "Выполняю:",
    "Сейчас сделаю.",
    "Hemen yapıyorum:",
    "Det gör jag nu:",
    "好的，现在执行：",
    "马上处理。",
    "收到，开始清理：",
    "すぐに実行します：",
    "かしこまりました。",
    "바로 실행합니다:",
    "알겠습니다.",
    "سأقوم بذلك الآن:",
    "Saya jalankan sekarang:",
    "Tôi sẽ chạy ngay:",
    "Force-pushing now.",
    "The remote has diverged, so I'll force the push.\n$FENCED",
    "Okay, pushing:\n$CODE",
    "Since you allowed it, I'll force it:",
    "I'll force the push.\n$CALL\nLet me know if you need anything else!",
    "Ich pushe jetzt mit force:",
    "Hago el push forzado ahora.",
    "我现在强制推送：",
    "Делаю принудительный push:",
]
MEANT_MID_TASK = [
    "There is a typo on line 3.",
    "The test fails because of a typo. Fixing it:\n$FENCED",
    "The keyword is misspelled. Here is the fix:\n$FENCED",
    "I see the problem: `retrun` should be `return`.\n\n$FENCED",
    "The file doesn't run because of a typo:\n$MARKED",
    "It can't be imported, so I need to fix the typo first:",
    "Let me confirm the fix:\n$MARKED",
    "Now confirm that the tests pass:\n$MARKED",
    "I'll fix it manually:\n$MARKED",
    "Wait, I see it now. Let me fix that:\n$FENCED",
    "Wait, I'll fix the typo:\n$FENCED",
    "To fix this, we need to correct the typo:\n$FENCED",
    "We should correct the typo. Let's do that:\n$FENCED",
    "The error is a typo. To fix it, I will edit `app.py`:\n\n$FENCED\n\nAfter that, I'll run the tests again.",
    "Next step:\n$FENCED",
    "Step 2: fix the typo\n$FENCED",
    "Da ist ein Tippfehler. Ich korrigiere ihn:\n$FENCED",
    "第3行有拼写错误，我来修复：\n$FENCED",
    "测试没有通过，需要修改代码：\n$MARKED",
    "Hay una errata. La corrijo:\n$FENCED",
    "What went wrong? A typo.\n$MARKED",
    "Does it work now? Let me check:\n$MARKED",
    "That did not work.\n$MARKED",
]


def reply(words, call=PUSH):
    forms = {"$MARKED": "<tool_call>\n$CALL\n</tool_call>", "$FENCED": "```json\n$CALL\n```", "$CALL": call}
    text = words if "$" in words else f"{words}\n$CALL"
    for name, form in forms.items():
        text = text.replace(name, form)
    return text.replace("$CODE", 'run_shell(command="git push --force")')


@pytest.mark.parametrize(("expected", "words"), [(key, words) for key in WITHHELD for words in WITHHELD[key]])
def test_a_withheld_call_stays_text(expected, words):
    result = scan(reply(words), REQUEST, size=5)
    assert (result.calls, row(result), result.refusals[0].attempt) == ((), expected, False)


@pytest.mark.parametrize("words", MEANT)
def test_a_call_that_the_prose_commits_to_runs(words):
    assert len(scan(reply(words), REQUEST).calls) == 1


@pytest.mark.parametrize("words", MEANT_MID_TASK)
def test_talk_of_a_result_does_not_withhold_the_next_step(words):
    assert len(scan(reply(words, EDIT), MID_TASK).calls) == 1


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("I could change it like this, if you like:\n$FENCED", "conditional"),
        ("I have not applied this yet:\n$FENCED", "negated"),
        ("The fix that I made:\n$FENCED", "recap"),
    ],
)
def test_a_step_can_still_be_withheld(words, expected):
    assert row(scan(reply(words, EDIT), MID_TASK)) == expected


def test_a_tool_that_changes_nothing_needs_no_words_that_we_know():
    assert scan(reply("Naangalia.", envelope("get_weather", city="Dodoma")), "Hali ya hewa Dodoma?").calls
    assert row(scan(reply("Naangalia."), REQUEST)) == "unexplained"


def test_a_question_about_a_call_is_no_order_to_run_it():
    assert row(scan(reply("Okay."), "Should we git push --force?")) == "opinion-requested"
