"""For `makemessages` alone: the words that members read, and that the code derives from names and states."""

from django.utils.translation import gettext_noop as _

# fmt: off
NOUNS = (
    _("post"), _("thread"), _("profile"), _("member"), _("attachment"), _("item"), _("conduct"), _("listing"),
    _("review"), _("message"), _("comment"), _("web address"), _("report"), _("appeal"), _("action"), _("suspension"),
    _("notification"), _("reporter"), _("trusted flagger"), _("mention"), _("export"), _("deletion"),
)
ACTS_AND_ACTORS = (
    _("hide"), _("restore"), _("lock"), _("unlock"), _("warn"), _("suspend"), _("unsuspend"), _("you"), _("staff"),
    _("somebody else"),
)
STATUSES = (
    _("active"), _("lifted"), _("reversed"), _("expired"), _("revoked"), _("pending"), _("upheld"), _("overturned"),
    _("dismissed"), _("open"), _("completed"), _("rejected"), _("failed"), _("available"), _("quarantined"),
    _("deleted"),
)
EXPORTED_FIELDS = (
    _("When"), _("Text"), _("From"), _("Until"), _("Username"), _("Email"), _("Display name"), _("Bio"), _("Url"),
    _("Language"), _("Name"), _("Title"), _("Fields"), _("Kind"), _("Private"), _("Thread id"), _("Parent type"),
    _("Parent id"), _("Category id"), _("Category"), _("Post id"), _("Item id"), _("By someone else"), _("By"),
    _("Concerns"), _("Reason"), _("Details"), _("Resolution"), _("Resolved at"), _("Rule"), _("Reference"),
    _("Status"), _("Lifted at"), _("Automated"), _("Another decision keeps it in force"), _("How to appeal"),
    _("Decision id"), _("Statement"), _("Decided at"), _("External id"), _("Ends at"), _("Received at"), _("Due at"),
    _("Ended at"), _("Expires at"), _("Read at"), _("Why"), _("Records"), _("Media type"), _("Size"), _("File name"),
    _("Byte size"), _("Id"),
)
EXPORTED_EVENTS = (
    _("uploaded the file"), _("quarantined the file"), _("released the file from quarantine"), _("hid the file"),
    _("restored the file"), _("deleted the attachment"), _("removed the stored bytes"), _("deleted it"),
    _("undeleted it"), _("hid it"), _("restored it"), _("named a trusted flagger"), _("muted the reporter"),
    _("unmuted the reporter"), _("reversed the action"), _("moved the post"), _("deleted the post"),
    _("undeleted the post"), _("hid the post"), _("restored the post"), _("revoked the suspension"),
    _("recorded the suspension's end"), _("recorded that the suspension was ended elsewhere"), _("moved the thread"),
    _("deleted the thread"), _("undeleted the thread"), _("hid the thread"), _("restored the thread"),
    _("locked the thread"), _("unlocked the thread"), _("merged the account"), _("closed the account"),
    _("hid the profile"), _("restored the profile"), _("recorded that somebody elsewhere hid the file"),
    _("recorded that somebody elsewhere restored the file"), _("recorded that somebody elsewhere hid it"),
    _("recorded that somebody elsewhere restored it"), _("recorded that somebody elsewhere hid the post"),
    _("recorded that somebody elsewhere restored the post"), _("recorded that somebody elsewhere hid the thread"),
    _("recorded that somebody elsewhere restored the thread"), _("recorded that somebody elsewhere locked the thread"),
    _("recorded that somebody elsewhere unlocked the thread"), _("recorded that somebody elsewhere hid the profile"),
    _("recorded that somebody elsewhere restored the profile"),
)
