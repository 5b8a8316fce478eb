"""From samples to choices and the value of information. Nothing here knows how the samples were made."""
