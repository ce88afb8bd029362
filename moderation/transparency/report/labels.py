"""The fixed headings and row labels of the templates of Regulation (EU) 2024/2835, by the European Commission.

Their stray spaces are the templates' own.
"""

# By code. Each category also has a last sub-category, for all else.
NAMES = {
    "TOTAL": "All the entries",
    "STATEMENT_CATEGORY_ANIMAL_WELFARE": "Animal welfare",
    "KEYWORD_ANIMAL_HARM": "Animal harm",
    "KEYWORD_UNLAWFUL_SALE_ANIMALS": "Unlawful sale of animals",
    "STATEMENT_CATEGORY_CONSUMER_INFORMATION": "Consumer information infringements",
    "KEYWORD_HIDDEN_ADVERTISEMENT": "Hidden advertisement or commercial communication, including by influencers ",
    "KEYWORD_INSUFFICIENT_INFORMATION_ON_TRADERS": "Insufficient information on traders ",
    "KEYWORD_MISLEADING_INFO_GOODS_SERVICES": (
        "Misleading information about the characteristics of the goods and services"
    ),
    "KEYWORD_MISLEADING_INFO_CONSUMER_RIGHTS": "Misleading information about the consumer\u2019s rights ",
    "KEYWORD_NONCOMPLIANCE_PRICING": "Non-compliance with pricing regulations  ",
    "STATEMENT_CATEGORY_CYBER_VIOLENCE": "Cyber violence",
    "KEYWORD_CYBER_BULLYING_INTIMIDATION": "Cyber bullying and intimidation",
    "KEYWORD_CYBER_HARASSMENT": "Cyber harassment",
    "KEYWORD_CYBER_INCITEMENT": "Cyber incitement to hatred or violence",
    "KEYWORD_CYBER_STALKING": "Cyber stalking",
    "KEYWORD_NON_CONSENSUAL_IMAGE_SHARING": (
        "Non-consensual (intimate) material sharing, including (image-based) sexual abuse "
        "(excluding content depicting minors)"
    ),
    "KEYWORD_NON_CONSENSUAL_MATERIAL_DEEPFAKE": (
        "Non-consensual sharing of material containing deepfake or similar technology using a "
        "third party's features (excluding content depicting minors)"
    ),
    "STATEMENT_CATEGORY_CYBER_VIOLENCE_AGAINST_WOMEN": "Cyber violence against women",
    "KEYWORD_BULLYING_AGAINST_GIRLS": "Cyber bullying and intimidation against girls",
    "KEYWORD_CYBER_HARASSMENT_AGAINST_WOMEN": "Cyber harassment against women",
    "KEYWORD_CYBER_STALKING_AGAINST_WOMEN": "Cyber stalking against women",
    "KEYWORD_FEMALE_GENDERED_DISINFORMATION": "Gendered disinformation",
    "KEYWORD_INCITEMENT_AGAINST_WOMEN": "Illegal incitement to violence and hatred against women",
    "KEYWORD_NON_CONSENSUAL_IMAGE_SHARING_AGAINST_WOMEN": (
        "Non-consensual (intimate) material sharing against women, including (image-based) sexual "
        "abuse against women (excluding content depicting minors)"
    ),
    "KEYWORD_NON_CONSENSUAL_MATERIAL_DEEPFAKE_AGAINST_WOMEN": (
        "Non-consensual sharing of material containing deepfake or similar technology using a "
        "third party's features against women (excluding content depicting minors)"
    ),
    "STATEMENT_CATEGORY_DATA_PROTECTION_AND_PRIVACY_VIOLATIONS": "Data protection and privacy violations",
    "KEYWORD_BIOMETRIC_DATA_BREACH": "Biometric data breach",
    "KEYWORD_DATA_FALSIFICATION": "Data falsification",
    "KEYWORD_MISSING_PROCESSING_GROUND": "Missing processing ground for data",
    "KEYWORD_RIGHT_TO_BE_FORGOTTEN": "Right to be forgotten",
    "STATEMENT_CATEGORY_ILLEGAL_OR_HARMFUL_SPEECH": "Illegal or harmful speech",
    "KEYWORD_DEFAMATION": "Defamation",
    "KEYWORD_DISCRIMINATION": "Discrimination",
    "KEYWORD_HATE_SPEECH": (
        "Illegal incitement to violence and hatred based on protected characteristics (hate speech) "
    ),
    "STATEMENT_CATEGORY_INTELLECTUAL_PROPERTY_INFRINGEMENTS": "Intellectual property infringements",
    "KEYWORD_COPYRIGHT_INFRINGEMENT": "Copyright infringements",
    "KEYWORD_DESIGN_INFRINGEMENT": "Design infringements",
    "KEYWORD_GEOGRAPHIC_INDICATIONS_INFRINGEMENT": "Geographical indications infringements",
    "KEYWORD_PATENT_INFRINGEMENT": "Patent infringements",
    "KEYWORD_TRADE_SECRET_INFRINGEMENT": "Trade secret infringements",
    "KEYWORD_TRADEMARK_INFRINGEMENT": "Trademark infringements",
    "STATEMENT_CATEGORY_NEGATIVE_EFFECTS_ON_CIVIC_DISCOURSE_OR_ELECTIONS": (
        "Negative effects on civic discourse or elections"
    ),
    "KEYWORD_MISINFORMATION_DISINFORMATION": (
        "Misinformation, disinformation, foreign information manipulation and interference "
    ),
    "KEYWORD_VIOLATION_EU_LAW": "Violation of EU law relevant to civic discourse or elections ",
    "KEYWORD_VIOLATION_NATIONAL_LAW": "Violation of national law relevant to civic discourse or elections ",
    "STATEMENT_CATEGORY_PROTECTION_OF_MINORS": "Protection of minors ",
    "KEYWORD_AGE_SPECIFIC_RESTRICTIONS_MINORS": "Age-specific restrictions concerning minors",
    "KEYWORD_CHILD_SEXUAL_ABUSE_MATERIAL": "Child sexual abuse material",
    "KEYWORD_CHILD_SEXUAL_ABUSE_MATERIAL_DEEPFAKE": (
        "Child sexual abuse material containing deepfake or similar technology"
    ),
    "KEYWORD_GROOMING_SEXUAL_ENTICEMENT_MINORS": "Grooming/sexual enticement of minors ",
    "KEYWORD_UNSAFE_CHALLENGES": "Unsafe challenges",
    "STATEMENT_CATEGORY_RISK_FOR_PUBLIC_SECURITY": "Risk for public security ",
    "KEYWORD_ILLEGAL_ORGANIZATIONS": "Illegal organizations",
    "KEYWORD_RISK_ENVIRONMENTAL_DAMAGE": "Risk for environmental damage",
    "KEYWORD_RISK_PUBLIC_HEALTH": "Risk for public health",
    "KEYWORD_TERRORIST_CONTENT": "Terrorist content",
    "STATEMENT_CATEGORY_SCAMS_AND_FRAUD": "Scams and/or fraud ",
    "KEYWORD_IMPERSONATION_ACCOUNT_HIJACKING": "Impersonation or account hijacking",
    "KEYWORD_INAUTHENTIC_ACCOUNTS": "Inauthentic accounts",
    "KEYWORD_INAUTHENTIC_LISTINGS": "Inauthentic listings",
    "KEYWORD_INAUTHENTIC_USER_REVIEWS": "Inauthentic user reviews",
    "KEYWORD_PHISHING": "Phishing",
    "KEYWORD_PYRAMID_SCHEMES": "Pyramid schemes",
    "STATEMENT_CATEGORY_SELF_HARM": "Self-harm",
    "KEYWORD_CONTENT_PROMOTING_EATING_DISORDERS": "Content promoting eating disorders",
    "KEYWORD_SELF_MUTILATION": "Self-mutilation",
    "KEYWORD_SUICIDE": "Suicide",
    "STATEMENT_CATEGORY_UNSAFE_AND_PROHIBITED_PRODUCTS": "Unsafe, non-compliant or prohibited products ",
    "KEYWORD_PROHIBITED_PRODUCTS": "Prohibited or restricted products",
    "KEYWORD_UNSAFE_PRODUCTS": "Unsafe or non-compliant products",
    "STATEMENT_CATEGORY_VIOLENCE": "Violence ",
    "KEYWORD_COORDINATED_HARM": "Coordinated harm",
    "KEYWORD_INCITEMENT_VIOLENCE_HATRED": "General calls or incitement to violence and/or hatred",
    "KEYWORD_HUMAN_EXPLOITATION": "Human exploitation",
    "KEYWORD_HUMAN_TRAFFICKING": "Human trafficking",
    "KEYWORD_TRAFFICKING_WOMEN_GIRLS": "Trafficking in women and girls",
    "STATEMENT_CATEGORY_OTHER_VIOLATION_TC": "Other violation of provider\u2019s terms and conditions",
    "KEYWORD_ADULT_SEXUAL_MATERIAL": "Adult sexual material",
    "KEYWORD_AGE_SPECIFIC_RESTRICTIONS": "Age-specific restrictions",
    "KEYWORD_GEOGRAPHICAL_REQUIREMENTS": "Geographical requirements",
    "KEYWORD_GOODS_SERVICES_NOT_PERMITTED": "Goods/services not permitted to be offered on the platform",
    "KEYWORD_LANGUAGE_REQUIREMENTS": "Language requirements",
    "KEYWORD_NUDITY": "Nudity",
    "STATEMENT_CATEGORY_NOT_SPECIFIED_ORDER": "Type of illegal content not specified by the public authority",
    "STATEMENT_CATEGORY_NOT_SPECIFIED_NOTICE": "Type of alleged illegal content not specified by the notifier",
}
OTHER = "Not captured by any other sub-category  "
OTHER_IN = {"STATEMENT_CATEGORY_CONSUMER_INFORMATION": "Not captured by any other sub-category "}
NAMES_HEADINGS = (
    "Category label",
    "Category description",
    "Category of illegal content / incompatible with the terms and conditions",
    "Contextual information",
)
ORDER_FIGURES = (
    "Number of orders to act against illegal content received",
    ("Number of specific items of information included in the total number of orders to act against illegal content"),
    "Median time to inform the authority of the receipt of the order to act against illegal content",
    "Median time to give effect to the order to act against illegal content",
    "Number of orders to provide information",
    "Median time to inform the authority of the receipt of the order to provide information",
    "Median time to give effect to the order to provide information",
)
NOTICE_FIGURES = (
    "Number of notices received ",
    "Number of notices received from Trusted flaggers",
    "Number of specific items of information included in the total number of notices",
    (
        "Number of specific items of information included in the total number of notices by "
        "Trusted Flaggers (Trusted Flagger notices)"
    ),
    "Median time to take action",
    "Median time to take action (Trusted Flagger notices)",
    "Number of actions taken on the basis of the law",
    "Number of actions taken on the basis of the law (Trusted Flagger notices)",
    "Number of actions taken on the basis of the terms and conditions of the service",
    ("Number of actions taken on the basis of the terms and conditions of the service (Trusted Flagger notices)"),
)
MEASURE_FIGURES = (
    "Number of measures taken at the provider's own initiative ",
    "Number of measures taken after detection with solely automated means ",
    "Visibility restriction Removal",
    "Visibility restriction Disable",
    "Visibility restriction Demoted",
    "Visibility restriction Age restricted",
    "Visibility restriction Interaction restricted",
    "Visibility restriction Labelled ",
    "Visibility restriction Other",
    "Monetary restriction Suspension",
    "Monetary restriction Termination",
    "Monetary restriction Other",
    "Provision of the service Suspension",
    "Provision of the service Termination",
    "Account restriction Suspension",
    "Account restriction Termination",
)
# By the field that the operator writes.
QUALITATIVE = {
    "summary": "Summary of the content moderation engaged in at the providers\u2019 own initiative",
    "own_initiative": (
        "Meaningful and comprehensible information regarding content moderation engaged in at the "
        "providers' own initiative"
    ),
    "automated_means": "Qualitative description of the automated means",
    "accuracy": "Qualitative description of indicators of accuracy and possible rate of error of automated means",
    "purposes": "Specification of the precise purposes to apply automated means",
    "safeguards": "Safeguards applied to the use of automated means",
}
QUALITATIVE_FOR_VERY_LARGE = (
    "High-level description of the content moderation governance structure",
    "Qualifications of the human resources dedicated to content moderation",
    "Training given to human resources dedicated to content moderation",
    "Support given to human resources dedicated to content moderation ",
    ("Methodology used to compute the number of human resources dedicated to content moderation\u00a0\u00a0"),
)
