import pytest

from poikeras.data.language import MULTILINGUAL_ABOVE, foreign_share


@pytest.mark.parametrize(
    "texts",
    [
        ["qué rico el café de esta mañana", "vamos a la playa con mis amigos https://t.co/a"],
        ["这家餐厅的菜很好吃", "#周末去爬山#"],
        ["RT @user: المطعم جميل والخدمة ممتازة", "ذهبنا إلى الحديقة اليوم"],
    ],
)
def test_other_languages_are_noticed(texts):
    assert foreign_share([*texts, "", "😍"]) == 1


def test_informal_english_is_english(frame):
    assert foreign_share(frame["text"].tolist()) < MULTILINGUAL_ABOVE / 3
