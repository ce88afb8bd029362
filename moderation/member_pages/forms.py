from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from ledger.errors import Invalid
from moderation import categories
from moderation.member_pages import acts, addresses, intake

ONLY_CHILD_ABUSE = _("Only a notice of child abuse may leave this out.")


class NoticeForm(forms.Form):
    url = forms.CharField(
        label=_("Web address"),
        help_text=_("The exact address of the content. Copy it from your browser."),
        max_length=acts.URL_CHARACTERS,
        widget=forms.TextInput({"inputmode": "url", "autocapitalize": "none", "spellcheck": "false"}),
    )
    category = forms.ChoiceField(label=_("What is it about?"), choices={"": _("Choose one"), **categories.CATEGORIES})
    explanation = forms.CharField(
        label=_("Why is it illegal, or against the rules?"),
        help_text=_("Moderators read this. It is not shown to whoever posted the content."),
        max_length=acts.EXPLANATION_CHARACTERS,
        widget=forms.Textarea({"rows": 6}),
    )
    name = forms.CharField(
        label=_("Your name"),
        help_text=ONLY_CHILD_ABUSE,
        max_length=acts.NAME_CHARACTERS,
        required=False,
        widget=forms.TextInput({"autocomplete": "name"}),
    )
    email = forms.EmailField(
        label=_("Your e-mail address"),
        help_text=ONLY_CHILD_ABUSE,
        max_length=acts.EMAIL_CHARACTERS,
        required=False,
        widget=forms.EmailInput({"autocomplete": "email"}),
    )
    good_faith = forms.BooleanField(label=_("I believe in good faith that this notice is accurate and complete."))

    def clean_url(self) -> str:
        try:
            return addresses.checked(self.cleaned_data["url"])
        except Invalid as error:
            raise forms.ValidationError(error.message) from None

    def clean(self) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] for name in ("name", "email") if name in self.cleaned_data}
        for name in intake.missing_details(self.cleaned_data.get("category"), **given):
            self.add_error(name, self.fields[name].error_messages["required"])
        return self.cleaned_data


class AppealForm(forms.Form):
    statement = forms.CharField(
        label=_("Why is the decision wrong?"),
        help_text=_("You can appeal once. A moderator reads this, and answers on this page."),
        max_length=10_000,
        widget=forms.Textarea({"rows": 6}),
    )
