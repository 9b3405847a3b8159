"""A fleet's folder has three parts, so that each machine gets only the keys that it needs."""

from dataclasses import dataclass
from pathlib import Path

from cryptography import x509

from broker.support.errors import FleetError

COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def authority(self) -> Path:
        return self.root / "authority" / "authority.pem"

    @property
    def issued(self) -> Path:
        """Every till certificate that was issued and is not revoked, as NAME/SERIAL.pem."""
        return self.root / "authority" / "issued"

    @property
    def revoked(self) -> Path:
        return self.root / "authority" / "revoked"

    @property
    def group_keys(self) -> Path:
        """Each group's tills and keys."""
        return self.root / "authority" / "groups.json"

    @property
    def broker(self) -> Path:
        return self.root / "broker"

    @property
    def broker_identity(self) -> Path:
        return self.broker / "broker.pem"

    @property
    def credentials(self) -> Path:
        return self.root / COORDINATOR / "coordinator.credentials"

    @property
    def signer(self) -> Path:
        return self.root / COORDINATOR / "signer.pem"

    @property
    def roster(self) -> Path:
        """The current certificate of each admitted till, as NAME.pem."""
        return self.root / COORDINATOR / "devices"

    def till(self, name: str) -> Path:
        return self.roster / f"{name}.pem"

    def till_names(self) -> list[str]:
        return sorted(path.stem for path in self.roster.glob("*.pem"))

    @property
    def hub_groups(self) -> Path:
        """What the hub knows of each group, as ID.json, and each till's NAME.admission."""
        return self.root / COORDINATOR / "groups"

    def hub_group(self, id: str) -> Path:
        return self.hub_groups / f"{id}.json"

    def admission(self, name: str) -> Path:
        return self.hub_groups / f"{name}.admission"

    def grouped_tills(self) -> list[str]:
        return sorted(path.stem for path in self.hub_groups.glob("*.admission"))

    def require(self, path: Path) -> Path:
        if not path.exists():
            raise FleetError(
                f"{path} is missing; is {self.root} a folder from tillsign-broker init?"
            )
        return path


def load_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except ValueError as error:
        raise FleetError(f"{path} is not a certificate") from error
