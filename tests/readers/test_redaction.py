import json

import pytest
from support.logs import jsonl, user

from evalgap.readers.logs.stream import stream_sessions
from evalgap.readers.redaction import Redactor
from evalgap.readers.traffic import reveal_plaintext_line

TAIL = "a1B2c3D4e5F6g7H8i9J0"
FOUND = {
    "EMAIL": [
        "first.last+tag@mail.example.co.uk",
        "o'name@example.org",
        "zoë@example.com",
        "a%40example.com",
    ],
    "PHONE": [
        *("+1 (415) 555-0132", "+442079460958", "+49 30 901820", "+44 (0)20 7946 0958"),
        *("(415) 555-0132", "415-555-0132", "415.555.0132", "415 555 0132", "1-800-555-0199"),
        *("020 7946 0958", "07700 900123", "06 39 98 12 34", "030/23125123", "+91 98765 43210"),
    ],
    "CARD": ["4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"],
    "KEY": [
        *(f"sk-proj-{TAIL}_x-y", f"ghp_{TAIL}", f"sk_live_{TAIL}", "AKIA" + "EXAMPLE0" * 2),
        f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}",
        f"-----BEGIN PRIVATE KEY-----\n{TAIL}\n-----END PRIVATE KEY-----",
    ],
}
KEPT = [
    *("order 4155550132", "order #415-555-0132", "112-4567890-1234567", "ORD-2026-000123"),
    *("1234567890123456", "4111111111111112", "1Z999AA10123456784", "9400 1000 0000 0000 0000 00"),
    *("2026-12-01", "01.02.2026 10:30", "01/02/2026", "call on 2026-12-01", "1800000000123"),
    *("1,234,567.89", "1 234 567,89 EUR", "+1 250 000", "+12345678.90", "100 + 20000001"),
    *("192.168.100.200", "v1.20.3000", "978-3-16-148410-0", "0.4111111111111111", "logo@2x.png"),
    *("123e4567-e89b-12d3-a456-426614174000", "sk-learn-is-a-useful-library", "100 200 3000"),
    *("the password is wrong", "token = tokenizer.next_token", '{"a":1.50,  "b": "x"}'),
]


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, texts in FOUND.items() for t in texts])
def test_an_identifier_is_replaced_whole(kind, text):
    assert Redactor().text(f"it is {text}, or ({text}).") == f"it is [{kind}], or ([{kind}])."


@pytest.mark.parametrize("text", KEPT)
def test_order_numbers_dates_and_amounts_are_kept(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("携帯：０８０ー９８７６ー５４３２まで", "携帯：[PHONE]まで"),
        ("電話番号は０８０９８７６５４３２です", "電話番号は[PHONE]です"),
        ("番号　５５５５　５５５５　５５５５　４４４４。", "番号　[CARD]。"),
        ("宛先ｉｎｆｏ＠ｅｘａｍｐｌｅ．ｏｒｇへ", "宛先[EMAIL]へ"),
        ("注文１２３４５６７８９０", "注文１２３４５６７８９０"),
        ("new password: Zk4!p&(w;9<T. Store it.", "new password: [KEY]. Store it."),
        ("password=a1&b{2}c, then", "password=[KEY], then"),
        ("the password is \"blue 7 'cats'\" ok", 'the password is "[KEY]" ok'),
        ("パスワードはＺｋ４＃ｐｗ９。", "パスワードは[KEY]。"),
        ("/login?password=hunter22&next=2", "/login?password=[KEY]&next=2"),
        ("db://app:p@ss9@host/x", "db://app:[KEY]@host/x"),
        ("**Password:**\nZk4!p&w9 then", "**Password:**\n[KEY] then"),
        ("the pwd for ops is Zk4!p&w9.", "the pwd for ops is [KEY]."),
        ("secret: Zk4pw9Zk4pw9Zk&(x7, or", "secret: [KEY], or"),
        ("password = read_secret(1)", "password = read_secret(1)"),
        ("call me on 4155550132", "call me on [PHONE]"),
        ("my phone number is 555-0132.", "my phone number is [PHONE]."),
        ("the phone on my account is 415-555-0132", "the phone on my account is [PHONE]"),
        ("17,4111111111111111,415-555-0132,3", "17,[CARD],[PHONE],3"),
        ("card 1234 5678 9012 3456", "card [CARD]"),
        ("4111 1111 1111 1111 12/27 123", "[CARD] 12/27 123"),
        ("in 2026 4111 1111 1111 1111", "in 2026 [CARD]"),
        (f"API_KEY={TAIL}", "API_KEY=[KEY]"),
        (f"Authorization: Bearer {TAIL}", "Authorization: Bearer [KEY]"),
        ("my password is hunter22.", "my password is [KEY]."),
        ("db://root:s3cret@db.example.com/x", "db://root:[KEY]@db.example.com/x"),
        ("请写信给a@example.com谢谢", "请写信给[EMAIL]谢谢"),
    ],
)
def test_the_words_around_a_value_decide(text, redacted):
    assert Redactor().text(text) == redacted


def test_json_stays_valid_and_escapes_hide_nothing():
    text = r'{"n": 4111111111111111, "phone": 4155550132, "to": "x\na\u0040example.com", '
    text += '"password": "pw", "order": 4155550132}'
    assert json.loads(Redactor().text(text)) == {
        "n": "[CARD]",
        "phone": "[PHONE]",
        "to": "x\n[EMAIL]",
        "password": "[KEY]",
        "order": 4155550132,
    }


def test_every_part_of_a_session_is_redacted(tmp_path):
    mail = "a@example.com"
    call = {"id": "c", "function": {"name": "f", "arguments": {mail: [mail]}}}
    record = {
        "id": mail,
        "system": mail,
        "tools": [{"name": "f", "description": mail, "parameters": {"default": mail}}],
        "messages": [
            user(mail),
            {"role": "assistant", "content": mail, "reasoning": mail, "tool_calls": [call]},
            {"role": "tool", "content": {"to": mail}},
        ],
    }
    [session], redactor = stream_sessions(jsonl(tmp_path, record)), Redactor()
    assert b"example.com" not in reveal_plaintext_line(redactor.session(session))
    assert redactor.counts == {"EMAIL": 10}


@pytest.mark.parametrize("lead", ["Password - ", "my password's ", "password ", "Passwort ist "])
def test_a_password_goes_whatever_joins_it_to_its_name(lead):
    assert Redactor().text(f"{lead}Qx7$mR2#k9T fails") == f"{lead}[KEY] fails"
    for kept in ("password reset 2026", "password 12 times", "password https://example.org/r2"):
        assert Redactor().text(kept) == kept


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("paid with 5555/5555/5555/4444.", "paid with [CARD]."),
        ("5555 - 5555 - 5555 - 4444", "[CARD]"),
        ("5555  5555\n5555  4444", "[CARD]"),
        ("5555\u20605555\u200b5555\u00ad4444!", "[CARD]!"),
        ("try \u202a+44 20\u200b 7946 0958\u202c now", "try \u202a[PHONE]\u202c now"),
        ("try +49 30 / 901820", "try [PHONE]"),
        ("ana\u200b@exam\u200dple.org", "[EMAIL]"),
        (f"export WEATHER_KEY={TAIL} first", "export WEATHER_KEY=[KEY] first"),
        (f"tilesKey: '{TAIL}'", "tilesKey: '[KEY]'"),
        (f"/map?key={TAIL}&zoom=3", "/map?key=[KEY]&zoom=3"),
        (f"DB_PASS  =  {TAIL}", "DB_PASS  =  [KEY]"),
        (f'{{"TILES_KEY": "{TAIL}"}}', '{"TILES_KEY": "[KEY]"}'),
        ("SORT_KEY=created_at_2026_desc", "SORT_KEY=created_at_2026_desc"),
        (f"monkey={TAIL}", f"monkey={TAIL}"),
        ("2023/2024/2025/2026", "2023/2024/2025/2026"),
    ],
)
def test_no_separator_hidden_character_or_name_lets_an_identifier_through(text, redacted):
    assert Redactor().text(text) == redacted
