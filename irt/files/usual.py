"""What schools usually call things. These lists only ever propose a setting or stop a reading."""

import re
from collections.abc import Collection

HEADERS = {
    "student_id": (
        *("学籍番号", "生徒番号", "生徒id", "受験番号", "学生番号", "idナンバー", "sis_id", "id_number"),
        *("student_number", "student_no", "studentid", "pupil_id", "candidate_number", "person_id"),
        *("id", "student", "pupil", "person", "email_address", "メールアドレス", "username", "ユーザー名"),
    ),
    "subject": ("教科", "科目"),
    "wave": ("年度", "実施年度"),
    "grade": ("学年", "year_group", "grade_level"),
    "form": ("冊子", "booklet"),
    "item_id": ("item", "question", "設問", "問題番号"),
    "response": ("resp", "answer", "解答", "回答"),
    "name": ("氏名", "名前", "生徒名", "student_name", "full_name"),
    "school": ("学校", "学校名", "キャンパス", "校舎", "campus", "school_name", "school_id"),
    "class": ("組", "クラス", "学級", "section", "classroom", "homeroom"),
}
# Results and DIF compare students by these.
COMPARED = re.compile("sex|gender|(fe)?male|ethnicity|race|language|ses|region|district|track|性別|男女")
MAY_BE_A_ROLE = re.compile("year|wave|grade|group|cohort|subject|version|paper|学年|年度")
COUNTS = ("freq", "frequency", "count", "n", "度数", "人数")
ABSENT = ("欠", "欠席", "ABS", "ABSENT")
SUBJECTS = ("数学", "算数", "英語", "国語", "理科", "社会", "maths", "math", "english", "reading", "science")
KEY_ROW = "(answer |model )?(key|answers?)|correct( answers?)?|正答|正解|模範解答|解答"
# The labels of rows that are no students. Only a Japanese word may be part of a longer label.
NO_STUDENT = re.compile(
    rf"(?i){KEY_ROW}|max(imum)?|points|(.* )?(totals?|sum|mean|average)|.*(平均|合計|正答率|配点|満点|模範).*"
)
_IN_NAMES = {
    "wave": r"(?<![0-9])(19|20)[0-9]{2}(?=年度)",
    "grade": r"[小中高][1-6](?![0-9])|(?<![0-9和成RH])[0-9]{1,2}年(?![0-9]*[度月])"
    r"|(?i:(?<![a-z])(grade[ _-]?|g)[0-9]{1,2}(?![0-9]))",
    "class": r"([0-9]{1,2}|[A-Z])(?=組)|(?i:(?<=class[ _-]))([0-9A-Za-z]{1,3})\b",
}


def name_pattern(
    name: str, roles: Collection[str], subjects: Collection[str] = ()
) -> tuple[str, dict[str, str]]:
    """Returns a pattern for names like this one, and the labels that it takes for any of `roles`."""
    words = "|".join(map(re.escape, sorted(subjects, key=len, reverse=True))) or "(?!)"
    finders = {**_IN_NAMES, "subject": rf"(?<![A-Za-z])({words})(?![A-Za-z])"}
    labels = {}
    for role in roles:
        if found := re.search(finders.get(role, "(?!)"), name):
            labels[role] = found[0]
            name = f"{name[: found.start()]}{{{role}}}{name[found.end() :]}"
    return re.sub(r"(?<!\})[0-9]+(?![0-9{])", "*", name), labels
