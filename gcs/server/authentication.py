"""Builds what checks callers and proves us to peers, for a leader and for a standby."""

import os
import time
from functools import partial

from gcs.base.ledger import Ledger
from gcs.server.configuration import Configuration
from gcs.transport.security import Authenticator, OwnToken, load_token


def own_token(config: Configuration) -> OwnToken:
    rotates = config.ray.reviews_tokens
    return OwnToken(config.token, partial(load_token, config.ray, os.environ) if rotates else None)


def new_authenticator(
    config: Configuration, token: OwnToken, cluster_id: bytes, ledger: Ledger
) -> Authenticator:
    ray, reviews = config.ray, None
    if ray.reviews_tokens:  # Imported on use, since they load OpenSSL.
        from gcs.transport.kubernetes import ApiServer
        from gcs.transport.token_reviews import TokenReviews

        reviews = TokenReviews(ApiServer(ray, os.environ).allows, time.monotonic)
        ledger.open("token_reviews", reviews.usage)
    return Authenticator(
        token,
        cluster_id if ray.enable_cluster_auth else None,
        reviews,
        refuses_unasked_token=ray.profile.refuses_unasked_token,
    )
