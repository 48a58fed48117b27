"""A call of every pod tool with every argument that adds to its result. It leaves a row in every table."""

PYTHON = {"key": "python", "signal_type": "competence"}
CLAIM = {"signal_type": "claim", "certainty": 0.8}

WRITES = [
    ("create_pod", {"name": "Ana Núñez", "pod_type": "user"}),
    (
        "add_source",
        {
            "source_id": "wiki",
            "source_type": "document",
            "credibility": 0.4,
            "url": "file:///wiki",
            "meta": {"team": "ops"},
        },
    ),
    ("save_event", PYTHON | {"value": 0.85, "gloss": "Writes typed Python daily", "meta": {"seen": ["review", None]}}),
    (
        "save_event",
        CLAIM | {"key": "api-v1", "value": 0.9, "gloss": "Orders go through the first API", "source_id": "wiki"},
    ),
    ("save_event", CLAIM | {"key": "api-v2", "value": 0.9, "gloss": "订单 now use the café gateway 🚀\nsince March"}),
    ("save_event", CLAIM | {"key": "tabs", "value": 0.9, "gloss": "The team indents source files with tabs"}),
    ("save_event", CLAIM | {"key": "spaces", "value": 0.9, "gloss": "The team indents source files with spaces"}),
    ("save_event", CLAIM | {"key": "backup-a", "value": 0.9, "gloss": "Nightly backups run at two"}),
    ("save_event", CLAIM | {"key": "backup-b", "value": 0.9, "gloss": "Nightly backups take an hour"}),
    ("save_event", {"key": "p99", "signal_type": "metric", "value": 0.4, "validation_type": "direct"}),
    (
        "record_observation",
        {
            "key": "python",
            "event_signal_type": "competence",
            "session_id": "s1",
            "signal_type": "correction",
            "signal_data": {"raw_content": "No asyncio yet"},
        },
    ),
    ("record_observation", {"key": "rust", "signal_type": "engagement"}),
    ("apply_learning", PYTHON | {"error_direction": "decrease", "error_magnitude": 0.3}),
    ("link_events", {"source_key": "api-v2", "relationship": "SUPERSEDES", "target_key": "api-v1", "note": "Cut over"}),
    ("link_events", {"source_key": "tabs", "relationship": "CONTRADICTS", "target_key": "spaces"}),
    ("link_events", {"source_key": "tabs", "relationship": "BUILDS_ON", "target_key": "python"}),
    ("link_events", {"source_key": "python", "relationship": "ENABLES", "target_key": "data-science"}),
    ("link_resource", PYTHON | {"resource_type": "project", "resource": {"name": "shop/backend"}}),
    ("link_resource", {"key": "rust", "resource_type": "file", "resource": {"path": "Cargo.toml"}}),
    ("save_agent_context", {"agent_id": "builder", "context_type": "decision", "data": {"chose": "SQLite"}}),
    ("save_repo_context", {"repo_name": "shop/backend", "metadata": {"test": "make test"}}),
    ("save_service_context", {"service_name": "payments", "status_data": {"up": False}}),
    ("save_service_context", {"service_name": "payments", "status_data": {"up": True}}),
    ("save_life_context", {"context_type": "routine", "data": {"starts": "07:30"}}),
    ("update_session", {"interactions": 3}),
]
READS = [
    ("get_pod_summary", {}),
    ("get_pod", {"include_vectors": True, "include_curiosity": True}),
    ("get_events", {"include_history": True}),
    ("get_relevant_context", {"query": "python orders", "include_resources": True}),
    ("query_pod", {"query": "How do orders go?"}),
    ("get_low_certainty", {"threshold": 0.5}),
    ("get_curiosity_triggers", {}),
    ("get_gap_analysis", {}),
    ("get_convergence_report", {"since_days": 18250}),
    ("get_event_cluster", PYTHON),
    ("suggest_links", {}),
    ("detect_contradictions", {}),
    ("suggest_synthesis", {}),
    ("export_cluster_diagram", {"center_event": "python"}),
    ("export_argument_outline", {"topic": "python"}),
    ("get_argument_chain", {"topic": "tabs"}),
    ("get_agent_context", {"context_type": "decision"}),
    ("get_repo_context", {"repo_name": "shop/backend"}),
    ("get_service_context", {"service_name": "payments", "include_history": True}),
    ("get_life_context", {}),
    ("get_resources", {}),
    ("export_pod", {}),
]
REMOVALS = [
    ("link_events", {"source_key": "tabs", "relationship": "CONTRADICTS", "target_key": "spaces", "remove": True}),
    ("unlink_resource", PYTHON | {"resource_id": "shop/backend"}),
    ("delete_event", PYTHON),
    ("delete_pod", {"confirm": True}),
]
TOUR = WRITES + READS + REMOVALS


def fill(pod):
    for tool, arguments in WRITES:
        getattr(pod, tool)(**arguments)
    return pod
