from ledger.api.views import routes
from privacy.api.views import Deletions, Exports, Holds, Policies

urlpatterns = routes(
    privacy__deletions=Deletions, privacy__holds=Holds, privacy__exports=Exports, privacy__policies=Policies
)
