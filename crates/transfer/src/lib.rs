//! Scheduled transfers, behind the Data Transfer Service's API. Internal to rowonce.
