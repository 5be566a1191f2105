"""The service's HTTP side: the guard, the API and the page."""
