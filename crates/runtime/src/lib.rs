//! What every operator process needs: client, watches, lease, events, health.
