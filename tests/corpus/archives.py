"""Seeded archives of lessons in several kinds of text. The sentences are generated, and describe nothing real."""

import random
import string

from nervous.corpus.ledgers import ledger

_PARTS = [
    "scheduler",
    "webhook",
    "replica",
    "indexer",
    "gateway",
    "tokenizer",
    "migration",
    "uploader",
    "notifier",
    "crawler",
]
_FAULTS = [
    "timeout",
    "deadlock",
    "starvation",
    "overflow",
    "leak",
    "stampede",
    "drift",
    "corruption",
    "throttling",
    "truncation",
]
_CHINESE_PARTS = ["调度器", "网关", "数据库", "索引", "缓存", "队列", "代理", "爬虫", "日志", "证书"]
_CHINESE_FAULTS = [
    "连接超时",
    "死锁",
    "内存泄漏",
    "重试风暴",
    "限流",
    "截断",
    "时钟漂移",
    "磁盘写满",
    "配置错误",
    "权限不足",
]


def english(rng):
    return (
        f"The {rng.choice(_PARTS)} stalled for {rng.randint(2, 90)} minutes behind an unnoticed {rng.choice(_FAULTS)} "
        f"in the {rng.choice(_PARTS)}. Give every outbound request a deadline, and alert when the backlog stops "
        f"shrinking, because a healthy process proves nothing about its progress."
    )


def code(rng):
    return (
        f"```python\nasync def {rng.choice(_PARTS)}_{rng.randint(0, 999)}(self, *args, **kw) -> dict[str, Any]:\n"
        f"    r = await self._http.post(f'{{BASE}}/v1/{{id!r}}', timeout=({rng.random():.3f}, None))  "
        f"# {rng.getrandbits(80):020x}\n    return {{k: v[::-1] for k, v in r.json()['x'].items() if k != '_'}}\n```"
    )


def chinese(rng):
    return (
        f"{rng.choice(_CHINESE_PARTS)}因{rng.choice(_CHINESE_FAULTS)}而停滞了{rng.randint(2, 90)}分钟。"
        f"每个外部请求都必须设置期限。积压不再减少时应当告警。进程存活并不能证明{rng.choice(_CHINESE_PARTS)}仍在工作。"
    )


_ALPHABETS = [
    string.ascii_lowercase,
    string.ascii_lowercase + "    ",
    "qzxjkvwy ",
    string.ascii_letters + string.digits + "+/",
    *("".join(map(chr, range(*span))) for span in ((33, 127), (0x3400, 0x9FFF), (0x1F600, 0x1F64F))),
]


def noise(rng):
    """What tokenizers do worst on."""
    return "x" + "".join(rng.choices(rng.choice(_ALPHABETS), k=200))


KINDS = {"english": english, "code": code, "chinese": chinese, "noise": noise}


def pattern_names(kind):
    if kind == "chinese":
        return [part + fault for part in _CHINESE_PARTS for fault in _CHINESE_FAULTS]
    return [f"{part}-{fault}" for part in _PARTS for fault in _FAULTS]


def add_archive(home, kind, count=10_000, names=None):
    rng, names = random.Random(5), names or pattern_names(kind)
    batch = [{"text": KINDS[kind](rng), "pattern": names[number % len(names)]} for number in range(count)]
    with ledger.writing(home, "lessons") as writer:
        writer.append_all("lesson", "ada", batch)
