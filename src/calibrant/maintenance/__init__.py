"""Sample selection, design audit, monitoring and transfer."""
