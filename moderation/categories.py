"""The EU's categories of illegal and unwanted content, as its Transparency Database has had them since July 2025."""

import re

from django.utils.translation import gettext_lazy as _

from ledger.errors import Invalid

PREFIX, KEYWORD_PREFIX = "STATEMENT_CATEGORY_", "KEYWORD_"
_LABELS = {
    "PROTECTION_OF_MINORS": _("Child abuse, or a risk to children"),
    "VIOLENCE": _("Violence, or a threat of it"),
    "SELF_HARM": _("Suicide or self-harm"),
    "RISK_FOR_PUBLIC_SECURITY": _("Terrorism, or another risk to the public"),
    "CYBER_VIOLENCE": _("Harassment, bullying or stalking"),
    "CYBER_VIOLENCE_AGAINST_WOMEN": _("Online violence against women"),
    "ILLEGAL_OR_HARMFUL_SPEECH": _("Hate speech or defamation"),
    "SCAMS_AND_FRAUD": _("A scam or fraud"),
    "DATA_PROTECTION_AND_PRIVACY_VIOLATIONS": _("A breach of privacy"),
    "INTELLECTUAL_PROPERTY_INFRINGEMENTS": _("Copyright, trade marks or other intellectual property"),
    "UNSAFE_AND_PROHIBITED_PRODUCTS": _("An unsafe or forbidden product"),
    "CONSUMER_INFORMATION": _("Misleading consumers"),
    "NEGATIVE_EFFECTS_ON_CIVIC_DISCOURSE_OR_ELECTIONS": _("Harm to elections or public debate"),
    "ANIMAL_WELFARE": _("Harm to animals"),
    "OTHER_VIOLATION_TC": _("Another breach of the community's terms"),
    "NOT_SPECIFIED_NOTICE": _("Something else that is illegal"),
}
_KEYWORDS = {
    "ANIMAL_WELFARE": "ANIMAL_HARM UNLAWFUL_SALE_ANIMALS",
    "CONSUMER_INFORMATION": "HIDDEN_ADVERTISEMENT INSUFFICIENT_INFORMATION_ON_TRADERS "
    "MISLEADING_INFO_GOODS_SERVICES MISLEADING_INFO_CONSUMER_RIGHTS "
    "NONCOMPLIANCE_PRICING",
    "CYBER_VIOLENCE": "CYBER_BULLYING_INTIMIDATION CYBER_HARASSMENT CYBER_INCITEMENT "
    "CYBER_STALKING NON_CONSENSUAL_IMAGE_SHARING "
    "NON_CONSENSUAL_MATERIAL_DEEPFAKE",
    "CYBER_VIOLENCE_AGAINST_WOMEN": "BULLYING_AGAINST_GIRLS CYBER_HARASSMENT_AGAINST_WOMEN "
    "CYBER_STALKING_AGAINST_WOMEN FEMALE_GENDERED_DISINFORMATION "
    "INCITEMENT_AGAINST_WOMEN NON_CONSENSUAL_IMAGE_SHARING_AGAINST_WOMEN "
    "NON_CONSENSUAL_MATERIAL_DEEPFAKE_AGAINST_WOMEN",
    "DATA_PROTECTION_AND_PRIVACY_VIOLATIONS": "BIOMETRIC_DATA_BREACH DATA_FALSIFICATION MISSING_PROCESSING_GROUND "
    "RIGHT_TO_BE_FORGOTTEN",
    "ILLEGAL_OR_HARMFUL_SPEECH": "DEFAMATION DISCRIMINATION HATE_SPEECH",
    "INTELLECTUAL_PROPERTY_INFRINGEMENTS": "COPYRIGHT_INFRINGEMENT DESIGN_INFRINGEMENT "
    "GEOGRAPHIC_INDICATIONS_INFRINGEMENT PATENT_INFRINGEMENT "
    "TRADE_SECRET_INFRINGEMENT TRADEMARK_INFRINGEMENT",
    "NEGATIVE_EFFECTS_ON_CIVIC_DISCOURSE_OR_ELECTIONS": "MISINFORMATION_DISINFORMATION "
    "VIOLATION_EU_LAW VIOLATION_NATIONAL_LAW",
    "PROTECTION_OF_MINORS": "AGE_SPECIFIC_RESTRICTIONS_MINORS CHILD_SEXUAL_ABUSE_MATERIAL "
    "CHILD_SEXUAL_ABUSE_MATERIAL_DEEPFAKE GROOMING_SEXUAL_ENTICEMENT_MINORS "
    "UNSAFE_CHALLENGES",
    "RISK_FOR_PUBLIC_SECURITY": "ILLEGAL_ORGANIZATIONS RISK_ENVIRONMENTAL_DAMAGE RISK_PUBLIC_HEALTH TERRORIST_CONTENT",
    "SCAMS_AND_FRAUD": "IMPERSONATION_ACCOUNT_HIJACKING INAUTHENTIC_ACCOUNTS "
    "INAUTHENTIC_LISTINGS INAUTHENTIC_USER_REVIEWS PHISHING PYRAMID_SCHEMES",
    "SELF_HARM": "CONTENT_PROMOTING_EATING_DISORDERS SELF_MUTILATION SUICIDE",
    "UNSAFE_AND_PROHIBITED_PRODUCTS": "PROHIBITED_PRODUCTS UNSAFE_PRODUCTS",
    "VIOLENCE": "COORDINATED_HARM INCITEMENT_VIOLENCE_HATRED HUMAN_EXPLOITATION "
    "HUMAN_TRAFFICKING TRAFFICKING_WOMEN_GIRLS",
    "OTHER_VIOLATION_TC": "ADULT_SEXUAL_MATERIAL AGE_SPECIFIC_RESTRICTIONS "
    "GEOGRAPHICAL_REQUIREMENTS GOODS_SERVICES_NOT_PERMITTED "
    "LANGUAGE_REQUIREMENTS NUDITY",
}
CATEGORIES = {PREFIX + name: label for name, label in _LABELS.items()}
KEYWORDS = {
    PREFIX + name: [KEYWORD_PREFIX + word for word in (*words.split(), "OTHER")] for name, words in _KEYWORDS.items()
}
PROTECTION_OF_MINORS = PREFIX + "PROTECTION_OF_MINORS"
OTHER_VIOLATION = PREFIX + "OTHER_VIOLATION_TC"
NOT_SPECIFIED = PREFIX + "NOT_SPECIFIED_NOTICE"
# A threat to life, or to a child's safety.
DANGERS = {PROTECTION_OF_MINORS, *(PREFIX + name for name in ("VIOLENCE", "SELF_HARM", "RISK_FOR_PUBLIC_SECURITY"))}
# What platforms commonly call those in a report's reason.
_COMMON = {
    **dict.fromkeys(("CSAM", "CSAE", "CHILD_ABUSE", "CHILD_SAFETY", "GROOMING"), "PROTECTION_OF_MINORS"),
    **dict.fromkeys(("THREAT", "THREATS", "DEATH_THREAT", "THREAT_TO_LIFE"), "VIOLENCE"),
    "TERRORISM": "RISK_FOR_PUBLIC_SECURITY",
}
_BY_WORD = {word: name for name, words in _KEYWORDS.items() for word in words.split()} | _COMMON
# The European Economic Area.
COUNTRIES = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IS IT LI LT LU LV MT NL NO PL PT RO SE SI SK".split()  # noqa: SIM905


def checked(value: object, field: str = "category") -> str:
    """Its code. It may be given in any case, and without the prefix."""
    if (code := PREFIX + _plain(value).removeprefix(PREFIX)) not in CATEGORIES:
        raise Invalid(f"Must be one of: {', '.join(name.lower() for name in _LABELS)}.", field=field)
    return code


def checked_keyword(value: object, category: str | None) -> str:
    choices = KEYWORDS.get(category or "", [])
    if (code := KEYWORD_PREFIX + _plain(value).removeprefix(KEYWORD_PREFIX)) not in choices:
        listed = ", ".join(choice.removeprefix(KEYWORD_PREFIX).lower() for choice in choices)
        raise Invalid(f"Must be one of: {listed}." if choices else "Needs a category that has some.", field="keyword")
    return code


def named_by(reason: str) -> str | None:
    """The category that a report's reason names, if it is no more than such a label."""
    word = _plain(reason).removeprefix(PREFIX).removeprefix(KEYWORD_PREFIX)
    return code if (code := PREFIX + _BY_WORD.get(word, word)) in CATEGORIES else None


def _plain(value: object) -> str:
    return re.sub("[ -]", "_", value.strip().upper()) if isinstance(value, str) else ""
