"""One file for each network: its module, loss, recipe and inputs. `description` says how."""
